"""Saved work. Each archive is a private folder in the store, and one ref.

    archive.json      the agent's record, and what was saved
    worktree.tar      worktree/ (what git could not give back), git/ (the worktree's git dir: HEAD,
                      index, a paused rebase, submodules), pristine (paths to check out from git)
    home.tar          home/
    local-home.tar    home/, as it was on this machine, if the agent was on a host
    refs/agenthome/archives/<archive>    protects the commits and staged content from git gc

Untracked and ignored files are often secrets, so they never become git objects.
"""

from datetime import UTC, datetime
from pathlib import Path

from agenthome.errors import InputError
from agenthome.git import refs
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store import secrets
from agenthome.project.store.records import Record
from agenthome.project.store.stored import Stored
from agenthome.util import trash
from agenthome.util.value import Value

REFS = "refs/agenthome/archives/"
OTHER_REFS = ("refs/heads/", "refs/tags/", "refs/notes/")
WORKTREE, HOME, LOCAL_HOME = "worktree.tar", "home.tar", "local-home.tar"


class Saved(Value):
    """One folder as it was saved."""

    digest: str
    dropped: tuple[str, ...] = ()
    work_in_caches: tuple[str, ...] = ()
    """Work inside caches, such as a patched dependency. `setup` may overwrite it on restore."""


class Archive(Value):
    id: str
    kind: str
    """`retired` can be restored, `partial` is incomplete, and `reset` comes from `lease reset`."""
    created: str
    record: Record
    tip: str | None = None
    head: str | None = None
    home: Saved | None = None
    worktree: Saved | None = None
    git_dir: Saved | None = None
    sizes: dict[str, int] = {}
    """The size of each tar file. Without it, a truncated one could look complete."""
    secrets: tuple[str, ...] = ()
    """The names of the agent's secrets, without their values."""
    branch_kept: bool | None = None
    other_refs: dict[str, str] = {}
    """The side branches and tags in a host's copy of the repo, which may be gone by now."""
    stashes: tuple[str, ...] = ()
    """Its stash entries, oldest first."""
    written_off: bool = False
    """If so, this has only what had been fetched when the host was given up."""

    def __post_init__(self) -> None:
        if datetime.fromisoformat(self.created).tzinfo is None:
            raise ValueError("the time has no zone")

    @property
    def is_from_elsewhere(self) -> bool:
        """Whether it was saved on another machine, so that the paths in its files are wrong."""
        return self.record.host is not None

    @property
    def dropped_from_worktree(self) -> tuple[str, ...]:
        return self.worktree.dropped if self.worktree else ()

    @property
    def dropped(self) -> tuple[str, ...]:
        in_worktree = (f"worktree/{path}" for path in self.dropped_from_worktree)
        return (*in_worktree, *(self.home.dropped if self.home else ()))


_REPAIR = "What was saved can still be read with `tar -xf`."
_FILE = Stored("archive.json", Archive, _REPAIR, format=2, reads_from=1, mode=0o600)


def create(agent: Agent, kind: str) -> Archive:
    now = datetime.now(UTC)
    name = f"{agent.name.lower()}.{now:%Y%m%dT%H%M%S.%f}"
    folder(agent.context, name).mkdir(mode=0o700, parents=True)
    created = now.isoformat(timespec="seconds")
    return save(agent.context, Archive(name, kind, created, agent.replace(operation=None).record))


def folder(context: Context, archive_id: str) -> Path:
    return context.store / "archives" / archive_id


def save(context: Context, archive: Archive) -> Archive:
    _FILE.save(folder(context, archive.id), archive, durable=True)
    return archive


def load(context: Context, archive_id: str) -> Archive:
    where = folder(context, archive_id)
    if archive := _FILE.load(where):
        return archive
    raise InputError("damaged_record", f"{where} has no archive.json", _REPAIR)


def remove(context: Context, archive: Archive) -> None:
    # The tar files go first: that frees space, and a restore refuses an archive without them.
    for name in (WORKTREE, HOME):
        (folder(context, archive.id) / name).unlink(missing_ok=True)
    if archive.record.slot and refs.resolve(context.repo, REFS + archive.id):
        refs.delete(context.repo, REFS + archive.id)
    trash.discard(context.store, folder(context, archive.id))


def of_operation(agent: Agent) -> Archive:
    assert agent.operation and agent.operation.archive
    return load(agent.context, agent.operation.archive)


def ids(context: Context, name: str = "*") -> list[str]:
    paths = context.store.glob(f"archives/{name.lower()}.*/archive.json")
    return sorted(path.parent.name for path in paths)


def latest(context: Context, name: str, *kinds: str) -> Archive | None:
    """An agent's newest archive of these kinds. If it is damaged, raise: never use an older one."""
    newest_first = (load(context, archive_id) for archive_id in reversed(ids(context, name)))
    return next((archive for archive in newest_first if archive.kind in kinds), None)


def scan(context: Context, name: str = "*") -> tuple[list[Archive], list[InputError]]:
    """The archives that can be read, and the error for each that cannot."""
    archives, errors = [], []
    for archive_id in ids(context, name):
        try:
            archives.append(load(context, archive_id))
        except InputError as error:
            if folder(context, archive_id).exists():  # Otherwise it was removed meanwhile.
                errors.append(error)
    return archives, errors


def readable(context: Context) -> list[Archive]:
    archives, errors = scan(context)
    for error in errors:
        context.warn(error.with_hint)
    return archives


def with_tar_size(context: Context, archive: Archive, name: str) -> Archive:
    size = (folder(context, archive.id) / name).stat().st_size
    return archive.replace(sizes=archive.sizes | {name: size})


def is_complete(context: Context, archive: Archive) -> bool:
    paths = {folder(context, archive.id) / name: size for name, size in archive.sizes.items()}
    return all(path.is_file() and path.stat().st_size == size for path, size in paths.items())


def secrets_in(context: Context, archive: Archive, values: dict[str, str]) -> list[str]:
    """The names of the secrets in the archive. The agent may have copied one into a saved file."""
    tars = [folder(context, archive.id) / name for name in archive.sizes] if values else []
    return sorted({key for tar in tars for key in secrets.found_in_file(tar, values)})
