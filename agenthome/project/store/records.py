"""One record for each live agent. A record is replaced atomically, so readers need no lock."""

import re
from pathlib import Path

from agenthome.errors import InputError, did_you_mean
from agenthome.project.config.hosts import LOCAL, HostSettings
from agenthome.project.store.stored import Stored
from agenthome.util import files
from agenthome.util.value import Value

EMAIL_DOMAIN = "agenthome.invalid"
MAX_AGENTS = 1000
NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
LANDS_ON = "agents/{}.lands-on"
"""A copy of `Record.lands_on` as a line of text, for the guard's shell scripts."""


class Operation(Value):
    """The journal of an operation that is in progress."""

    kind: str
    done: tuple[str, ...] = ()
    archive: str | None = None
    new_branch: bool = False
    since: int = 0
    """Files changed from this time on come from the setup steps, not from the agent."""
    old_slot: str | None = None
    """For an adoption, the name that the worktree's git dir had."""
    runs_setup: bool = False
    """For an adoption, whether the worktree had nothing that `setup` could overwrite."""


class Placement(Value):
    """The host that an agent is on, as it was when the agent was put there."""

    name: str
    team: str
    """The team's folder and label there. Empty until something has been made."""
    settings: HostSettings


class Record(Value):
    """All that is stored about a live agent."""

    id: str
    name: str
    profile: str
    blueprint: str
    tracks_main: bool
    runtime: str
    home: Path
    root: Path
    """The main checkout when the home was created, or the team's root folder if there was none."""
    slot: str | None = None
    """The name of the worktree's git dir; None for an agent with no repo."""
    branch: str | None = None
    base: str | None = None
    reused_branch: bool = False
    adopted_from: Path | None = None
    """Where its worktree was, if `team adopt` made the agent."""
    main_branch: str | None = None
    lands_on: str | None = None
    """The branch that its work is for, if that is not main."""
    retires_on_land: bool = False
    """Whether it was made for one task, by `new`."""
    model: str | None = None
    """From `--model`. `sessions/models.py` says which model the agent gets."""
    profile_model: str | None = None
    is_on_fallback: bool = False
    """Whether a run has given it to another runtime than the one that its models are for."""
    port: int = 0
    sandbox: bool = False
    ran_confined: bool = False
    """Whether it has been started in any sandbox. The checks of its work then run in one too."""
    profile_allow: tuple[str, ...] | None = None
    allow: tuple[str, ...] | None = None
    """From `team add --allow`. None means no limit, and an empty tuple allows nothing."""
    task_allow: tuple[str, ...] | None = None
    managed: dict[str, str] = {}
    """A digest of each file that agenthome wrote in the home, used to detect edits by hand."""
    checked_out: int = 0
    """When the checkout ended. A tracked file with an older ctime is still as git wrote it."""
    token_origin: str | None = None
    """The scheme, host and port that git may send the agent's GIT_TOKEN to."""
    landed: bool = False
    operation: Operation | None = None
    host: Placement | None = None
    """If set, the worktree is there, and `home` holds only secrets and copies of reports."""

    @property
    def host_name(self) -> str:
        return self.host.name if self.host else LOCAL

    @property
    def machine_key(self) -> tuple[str, str] | None:
        """Equal for agents that share one machine, container or Pod. None for this machine."""
        if self.host is None:
            return None
        return self.host.name, "" if self.host.settings.is_shared else self.id

    @property
    def author_email(self) -> str:
        return f"{self.name}@{EMAIL_DOMAIN}"


_RESTORE = "Run `agenthome doctor --fix` to restore its last good copy."
_RECORD = Stored("agents/{}.json", Record, _RESTORE, format=2, reads_from=1)
_LAST_GOOD = Stored("agents/{}.bak", Record, "Run `agenthome doctor`.", format=2, reads_from=1)


def check_name(name: str, what: str = "an agent") -> str:
    if not NAME.fullmatch(name):
        raise InputError(
            "invalid_name",
            f"'{name}' cannot be the name of {what}",
            "Use up to 64 letters, digits, '-' and '_', starting with a letter or a digit.",
        )
    return name


def names(store: Path) -> list[str]:
    """The agents' names, in lower case."""
    stems = (path.stem for path in store.glob("agents/*.json"))
    return sorted(name for name in stems if NAME.fullmatch(name))


def find(store: Path, name: str) -> Record | None:
    return _RECORD.load(store, _key(name))


def exists(store: Path, name: str) -> bool:
    return _RECORD.path(store, _key(name)).exists()


def has_archive(store: Path, name: str) -> bool:
    return any(store.glob(f"archives/{_key(name)}.*"))


def unknown_agent_error(store: Path, name: str) -> InputError:
    hint = did_you_mean(name.lower(), names(store), "Run `agenthome status` to see the team.")
    if has_archive(store, name):
        hint = f"If it has retired, `agenthome team restore {name}` brings it back."
    elif (store / "tasks" / f"{_key(name)}.json").exists():
        hint = f"That is a task's id. `agenthome task show {name}` names its agent."
    return InputError("unknown_agent", f"there is no agent named '{name}'", hint)


def scan(store: Path) -> tuple[list[Record], dict[str, InputError]]:
    """The records that can be read, and the error for each that cannot."""
    good, bad = [], {}
    for name in names(store):
        try:
            if record := find(store, name):
                good.append(record)
        except InputError as error:
            bad[name] = error
    return good, bad


def readable(store: Path) -> list[Record]:
    return scan(store)[0]


def save(store: Path, record: Record) -> None:
    if record.operation is None:
        _LAST_GOOD.save(store, record, _key(record.name))
    _RECORD.save(store, record, _key(record.name))
    lands_on = store / LANDS_ON.format(_key(record.name))
    if record.lands_on:
        files.write(lands_on, f"{record.lands_on}\n")
    else:
        lands_on.unlink(missing_ok=True)


def last_good(store: Path, name: str) -> Record | None:
    """The record as last saved outside an operation, for replacing a damaged record."""
    return _LAST_GOOD.load(store, _key(name))


def delete(store: Path, name: str) -> None:
    (store / LANDS_ON.format(_key(name))).unlink(missing_ok=True)
    _LAST_GOOD.delete(store, _key(name))
    _RECORD.delete(store, _key(name))


def _key(name: str) -> str:
    return check_name(name).lower()
