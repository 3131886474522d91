"""The lead's copy of what a host last said about an agent.

Its signals and reports are stored where a local agent's are, so that most code reads them alike.
An agent can change anything on its host. So a snapshot may write only that agent's own files, and
never its record, which has its lease.
"""

import json
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from agenthome.errors import AgenthomeError, InputError, RefusedError
from agenthome.git.runner import OBJECT_ID
from agenthome.hosts.kinds.machine import Condition, NotRunningError
from agenthome.hosts.link import protocol
from agenthome.hosts.link.protocol import Snapshot, Watched, Workspace
from agenthome.project.agent import Agent
from agenthome.project.site import Session
from agenthome.project.store import events, identity, locks, task_store
from agenthome.project.store.events import EventKind as Kind
from agenthome.project.store.stored import Stored
from agenthome.util import files
from agenthome.util.value import Value

NOTE = "ON-HOST.md"
"""The file that tells whoever opens the home here that it is only a copy."""
# The lead logs the other kinds itself.
_HOSTS_EVENTS = {
    *(Kind.STARTED, Kind.STOPPED, Kind.WAITING, Kind.IDLE, Kind.MESSAGED, Kind.SYNCED),
    *(Kind.BLOCKED, Kind.DELIVERED, Kind.REFRESHED, Kind.RESET),
}
_OUT_OF_MEMORY = "one of its processes ran out of memory, which its host's `memory` limits"
_OUTDATED = "its host lacks this release of agenthome; `agenthome host setup` puts it there"
_NOT_FROM_HOST = (identity.FOLDER, "worktree")


class Mirror(Value):
    serial: int = 0
    """Counts the changes, so that a slow poll does not overwrite a later answer."""
    workspace: Workspace | None = None
    events_from: int | None = None
    files: dict[str, str] = {}
    memory_kills: int = 0
    is_down: bool = False
    """Whether `team down` has stopped its container or Pod."""
    is_stopped: bool = False
    """Whether its container or Pod is not running, for any reason."""
    interruption: str | None = None
    """Why that stopped by itself. It is kept until the agent runs again."""
    problem: str | None = None
    """Why nothing is known of it now."""
    lacks_release: bool = False
    is_out_of_memory: bool = False

    @property
    def was_interrupted(self) -> bool:
        """Whether its container or Pod stopped under a running agent."""
        should_run = self.workspace and self.workspace.window.should_run
        return bool(self.interruption and should_run and not self.is_down)

    @property
    def session(self) -> Session:
        last = self.workspace.window if self.workspace else Session()
        last = last.replace(site_stopped=self.interruption if self.is_stopped else None)
        if self.problem:
            return last.replace(activity="unknown", since=None, detail=self.problem)
        if self.is_down:
            return last.replace(activity="stopped", should_run=False)
        if self.is_stopped or (self.interruption and last.should_run):
            last = last.replace(activity="stopped", since=None, detail=self.interruption)
        elif last.failed and self.memory_kills:
            last = last.replace(detail=f"{last.detail}; {_OUT_OF_MEMORY}")
        is_own_doing = last.failed or bool(self.interruption and self.is_out_of_memory)
        return last.replace(was_cut_off=last.should_run and not (last.is_running or is_own_doing))


_MIRROR = Stored("host.json", Mirror)


def load(agent: Agent) -> Mirror:
    with suppress(InputError):  # The next answer replaces a damaged file.
        return _MIRROR.load(agent.state_folder) or Mirror()
    return Mirror(problem="its host has not been asked yet")


def watched(agent: Agent) -> Watched:
    known, tasks = load(agent), tuple(task_store.tasks_of(agent))
    head = known.workspace.head if known.workspace and not agent.operation else None
    seen = known.workspace.tasks if known.workspace else None
    news = None if seen == protocol.digest(tasks) else tasks
    return Watched(agent.name, agent.id, known.events_from, known.files, head, news, seen)


def forget(agent: Agent) -> None:
    _MIRROR.delete(agent.state_folder)


def change(agent: Agent, **fields: object) -> None:
    with _locked(agent):
        old = load(agent)
        _save(agent, old, old.replace(**fields))


def mark_stopped(agent: Agent, condition: Condition) -> None:
    why = condition.detail
    with _locked(agent):
        old = load(agent)
        new = old.replace(is_stopped=True, problem=None, interruption=None if old.is_down else why)
        new = new.replace(is_out_of_memory=condition.is_out_of_memory, lacks_release=False)
        _save(agent, old, new)
        if new.was_interrupted and not old.was_interrupted:
            events.append_for(agent, Kind.STOPPED, why)


def remember_failure(agent: Agent, error: AgenthomeError) -> None:
    with suppress(AgenthomeError, OSError):
        if isinstance(error, NotRunningError):
            mark_stopped(agent, error.condition)
        elif error.code == "release_missing":
            change(agent, problem=_OUTDATED, lacks_release=True)
        else:
            change(agent, problem=error.message, lacks_release=False)


def apply(agent: Agent, snapshot: Snapshot, if_serial: int | None = None) -> None:
    with _locked(agent):
        old = load(agent)
        if if_serial not in (None, old.serial):
            return
        new = old.replace(is_down=False, is_stopped=False, problem=None, lacks_release=False)
        if old.events_from is None:
            new = new.replace(events_from=snapshot.events_end)
        if snapshot.workspace is None:
            problem = snapshot.problem.message if snapshot.problem else None
            _save(agent, old, new.replace(problem=problem))
            return
        workspace = snapshot.workspace
        _require_valid_commits(agent, workspace)
        _store_signals(agent, snapshot)
        _remove_from_home(agent, old.files.keys() - snapshot.files.keys())
        store_files(agent, snapshot.contents)
        _log(agent, snapshot, old)
        # On an SSH host, the count is that of the whole machine.
        kills = snapshot.memory_kills if agent.host and not agent.host.settings.is_shared else 0
        if kills > old.memory_kills:
            agent.warn(_OUT_OF_MEMORY)
        new = new.replace(
            workspace=workspace,
            events_from=max(snapshot.events_end, new.events_from or 0),
            files=snapshot.files,
            memory_kills=kills,
            interruption=old.interruption if workspace.window.activity == "stopped" else None,
        )
        _save(agent, old, new)


def store_files(agent: Agent, contents: dict[str, bytes]) -> None:
    for name, content in contents.items():
        if path := _destination(agent, name):
            with suppress(IsADirectoryError, NotADirectoryError, FileExistsError):
                files.write(path, content, 0o666 if name.startswith("home/") else 0o600)


def _destination(agent: Agent, name: str) -> Path | None:
    top, *parts = name.split("/")
    if not (parts and files.is_plain_path(name)):
        return None
    path = "/".join(parts)
    if path.startswith("inbox/review-") and not _was_asked_for(agent, parts[-1]):
        return None
    if top == "state" and any(fnmatchcase(path, pattern) for pattern in protocol.CARRIED_STATE):
        return agent.state_folder / path
    if top == "reports" and len(parts) == 1:
        return agent.store / "reports" / agent.name.lower() / path
    is_reserved = parts[0].lower() in _NOT_FROM_HOST
    if top == "home" and not is_reserved and (agent.home / identity.FILE).exists():
        return agent.home / path
    return None


def _was_asked_for(agent: Agent, verdict_file: str) -> bool:
    """A verdict's file is named after the id of the agent whose work it is about."""
    author_id = verdict_file.removeprefix("review-").partition("-")[0]
    with suppress(OSError, ValueError, KeyError):
        request = json.loads((agent.state_folder / "review-request.json").read_bytes())
        return bool(request["author_id"] == author_id)
    return False


def _remove_from_home(agent: Agent, names: set[str]) -> None:
    for name in (name for name in names if name.startswith(("home/reports/", "home/TASK.md"))):
        if (path := _destination(agent, name)) and path.is_file():
            path.unlink()


def _require_valid_commits(agent: Agent, workspace: Workspace) -> None:
    """These ids are given to git."""
    commits = filter(None, (workspace.tip, workspace.head, workspace.base))
    if not all(map(OBJECT_ID.fullmatch, commits)):
        hint = f"Look at it with `agenthome exec {agent.name}`, or retire it with --force."
        raise RefusedError("invalid_answer", f"{agent.name}'s host named an invalid commit", hint)


def _store_signals(agent: Agent, snapshot: Snapshot) -> None:
    for stored, signal in zip((task_store.DONE, task_store.BLOCK), snapshot.signals, strict=True):
        if signal is None:
            stored.delete(agent.inbox)
        elif signal != stored.load(agent.inbox):
            stored.save(agent.inbox, signal)


def _log(agent: Agent, snapshot: Snapshot, old: Mirror) -> None:
    """Two answers may have the same events, so each has its place in the host's log."""
    for position, event in snapshot.events:
        if position >= (old.events_from or 0) and event.kind in _HOSTS_EVENTS:
            events.append_from_host(agent.context, replace(event, agent=agent.name))


def _save(agent: Agent, old: Mirror, new: Mirror) -> None:
    if new != old:
        _MIRROR.save(agent.state_folder, new.replace(serial=old.serial + 1))


def _locked(agent: Agent) -> locks.Held:
    return locks.held(agent.context, f"mirror-{agent.name.lower()}", f"updating {agent.name}", 30)
