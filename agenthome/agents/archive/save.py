"""Saving a worktree and a home into an archive, and checking that the archive is up to date."""

from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path

from agenthome.agents.archive import catalog, keep_objects, scan, tar
from agenthome.agents.archive.caches import Caches
from agenthome.agents.archive.catalog import Archive, Saved
from agenthome.agents.archive.scan import Scan
from agenthome.agents.workspace import home, worktree
from agenthome.errors import FailedError
from agenthome.git import layout, refs, status
from agenthome.git.runner import nul_joined
from agenthome.guard import fence
from agenthome.project.agent import Agent
from agenthome.project.store import identity, secrets
from agenthome.util import files

# These files describe how the worktree is registered and locked. They hold no work.
_NOT_IN_GIT_DIR = {"gitdir", "commondir", "locked", "index.lock", "HEAD.lock"}
_TRIES = 4

_Save = Callable[[Agent, Archive], Archive]


def worktree_is_present(agent: Agent) -> bool:
    return home.belongs_to_agent(agent) and worktree.belongs_to_slot(
        agent.context, agent.record.slot, agent.worktree
    )


def check_savable(agent: Agent) -> tuple[str, ...]:
    """Refuse early if something cannot be saved. Returns the paths that a save would drop."""
    if not home.belongs_to_agent(agent):
        return ()
    dropped = []
    if worktree_is_present(agent):
        git_can_open = keep_objects.git_can_open(agent.checkout.git_dir)
        scanned = _scan_worktree(agent, git_can_open)
        dropped = [f"worktree/{path}" for path in scanned.dropped]
    return (*dropped, *_scan_home(agent).dropped)


def _retrying(save: _Save) -> _Save:
    """Start again if a file changes during the save, which can happen while the agent runs."""

    @wraps(save)
    def save_with_retries(agent: Agent, archive: Archive) -> Archive:
        for _ in range(_TRIES - 1):
            try:
                return save(agent, archive)
            except FailedError as error:
                if error.code != "save_failed":
                    raise
        return save(agent, archive)

    return save_with_retries


@_retrying
def save_worktree(agent: Agent, archive: Archive) -> Archive:
    """Save the worktree and its git dir, or whichever of the two is left."""
    checkout = agent.checkout
    git_dir, tip = checkout.git_dir, refs.tip(agent.repo, checkout.branch)
    parts: dict[str, Scan] = {}
    # Scan the git dir before pinning its commits, so that any later commit shows as a change.
    if git_dir.is_dir():
        parts["git"] = scan.scan_folder(git_dir, leave_out=_NOT_IN_GIT_DIR)
    git_can_open = keep_objects.git_can_open(git_dir)
    if worktree_is_present(agent):
        parts["worktree"] = _scan_worktree(agent, git_can_open)
        pristine = parts["worktree"].pristine
    else:
        pristine = _paths_in_index(git_dir) if git_can_open else []
    keep_objects.pin(
        agent.context.common, git_dir if git_can_open else None, tip, catalog.REFS + archive.id
    )
    path = catalog.folder(agent.context, archive.id) / catalog.WORKTREE
    tar.write(path, parts, {"pristine": nul_joined(pristine)})
    saved = {name: _saved(part) for name, part in parts.items()}
    head = refs.resolve(git_dir, "HEAD") if git_can_open else None
    archive = catalog.with_tar_size(agent.context, archive, catalog.WORKTREE)
    archive = archive.replace(tip=tip, head=head, worktree=saved.get("worktree"))
    return catalog.save(
        agent.context, archive.replace(git_dir=saved["git"] if git_can_open else None)
    )


@_retrying
def save_home(agent: Agent, archive: Archive) -> Archive:
    if not home.belongs_to_agent(agent):
        return archive
    scanned = _scan_home(agent)
    tar.write(catalog.folder(agent.context, archive.id) / catalog.HOME, {"home": scanned}, {})
    archive = catalog.with_tar_size(agent.context, archive, catalog.HOME)
    names = tuple(secrets.values(agent.home)) or archive.secrets
    return catalog.save(agent.context, archive.replace(home=_saved(scanned), secrets=names))


def save_local_home(agent: Agent, archive: Archive) -> None:
    """The home that an agent on a host has here. Someone may have put files in it."""
    scanned = _scan_home(agent)
    tar.write(catalog.folder(agent.context, archive.id) / catalog.LOCAL_HOME, {"home": scanned}, {})


def resave_worktree_if_changed(agent: Agent, archive: Archive) -> Archive:
    """The last check before a deletion: save again if anything has changed since."""

    def is_current(archive: Archive) -> bool:
        if archive.worktree is None:
            return False
        files_now = scan.digest(agent.worktree, {".git", *archive.worktree.dropped})
        git_dir = archive.git_dir and Saved(scan.digest(agent.checkout.git_dir, _NOT_IN_GIT_DIR))
        is_same = (files_now, git_dir) == (archive.worktree.digest, archive.git_dir)
        caches = Caches(agent.worktree, disposable=agent.context.settings.disposable)
        return is_same and caches.can_still_drop(archive.worktree.dropped)

    if not worktree_is_present(agent):
        return archive
    return _resave_until_current(agent, archive, is_current, save_worktree)


def resave_home_if_changed(agent: Agent, archive: Archive) -> Archive:
    def is_current(archive: Archive) -> bool:
        saved = archive.home or Saved("")
        now = scan.digest(agent.home, {*_not_in_home(agent), *saved.dropped})
        return now == saved.digest and Caches(agent.home).can_still_drop(saved.dropped)

    if not home.belongs_to_agent(agent):
        return archive
    return _resave_until_current(agent, archive, is_current, save_home)


def _resave_until_current(
    agent: Agent,
    archive: Archive,
    is_current: Callable[[Archive], bool],
    save: _Save,
) -> Archive:
    for _ in range(_TRIES):
        if catalog.is_complete(agent.context, archive) and is_current(archive):
            return archive
        archive = save(agent, archive)
    hint = "Stop whatever is writing there, then run the same command again."
    raise FailedError("save_failed", f"files in {agent.home} keep changing", hint)


def _scan_home(agent: Agent) -> Scan:
    return scan.scan_folder(agent.home, leave_out=_not_in_home(agent), caches=Caches(agent.home))


def _scan_worktree(agent: Agent, git_can_open: bool) -> Scan:
    if git_can_open and layout.point_to_each_other(agent.worktree, agent.checkout.git_dir):
        # If git cannot read the worktree, fall through and save every file.
        with suppress(FailedError):
            return scan.scan_worktree(
                agent.worktree, agent.record.checked_out, agent.context.settings.disposable
            )
    return scan.scan_folder(agent.worktree, leave_out={".git"})


def _paths_in_index(git_dir: Path) -> list[str]:
    """When the worktree's files are gone, a restore can only check out what is in the index."""
    with suppress(FailedError):
        entries = status.index_entries(git_dir)
        return [entry.path for entry in entries if entry.stage == "0" and entry.tag.upper() != "S"]
    return []


def _not_in_home(agent: Agent) -> set[str]:
    names = {identity.FILE, identity.SECRETS, identity.LAUNCH, identity.HOOKS_TOP}
    if not fence.is_replaced(agent.home):
        names.add(".git")
    if agent.work_main.is_symlink():
        names.add("work-main")
    if agent.has_worktree and files.is_real_folder(agent.worktree):
        names.add("worktree")
    return names


def _saved(scanned: Scan) -> Saved:
    return Saved(scanned.digest, tuple(scanned.dropped), scanned.work_in_caches)
