"""Saving a worktree and a home into an archive, and checking that the archive is up to date."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import wraps
from pathlib import Path

from agenthome.archive import catalog, keep_objects, scan, tar
from agenthome.archive.caches import Caches
from agenthome.archive.catalog import Archive, Saved
from agenthome.archive.scan import Scan
from agenthome.errors import FailedError
from agenthome.git import layout, refs, status
from agenthome.git.runner import nul_joined
from agenthome.guard import fence
from agenthome.state import identity, secrets
from agenthome.state.agents import Record
from agenthome.state.context import Context
from agenthome.util import files
from agenthome.workspace import home, worktree

# These files describe how the worktree is registered and locked. They hold no work.
_NOT_IN_GIT_DIR = {"gitdir", "commondir", "locked", "index.lock", "HEAD.lock"}
_TRIES = 4

_Save = Callable[[Context, Record, Archive], Archive]


def worktree_is_present(context: Context, record: Record) -> bool:
    return home.belongs_to_agent(context, record) and worktree.belongs_to_slot(
        context, record.slot, record.worktree
    )


def check_savable(context: Context, record: Record) -> tuple[str, ...]:
    """Refuse early if something cannot be saved. Returns the paths that a save would drop."""
    if not home.belongs_to_agent(context, record):
        return ()
    dropped = []
    if worktree_is_present(context, record):
        git_can_open = keep_objects.git_can_open(context.checkout(record).git_dir)
        scanned = _scan_worktree(context, record, git_can_open)
        dropped = [f"worktree/{path}" for path in scanned.dropped]
    return (*dropped, *_scan_home(record).dropped)


def _retrying(save: _Save) -> _Save:
    """Start again if a file changes during the save, which can happen while the agent runs."""

    @wraps(save)
    def save_with_retries(context: Context, record: Record, archive: Archive) -> Archive:
        for _ in range(_TRIES - 1):
            try:
                return save(context, record, archive)
            except FailedError as error:
                if error.code != "save_failed":
                    raise
        return save(context, record, archive)

    return save_with_retries


@_retrying
def save_worktree(context: Context, record: Record, archive: Archive) -> Archive:
    """Save the worktree and its git dir, or whichever of the two is left."""
    checkout = context.checkout(record)
    git_dir, tip = checkout.git_dir, refs.tip(context.repo, checkout.branch)
    parts: dict[str, Scan] = {}
    # Scan the git dir before pinning its commits, so that any later commit shows as a change.
    if git_dir.is_dir():
        parts["git"] = scan.scan_folder(git_dir, leave_out=_NOT_IN_GIT_DIR)
    git_can_open = keep_objects.git_can_open(git_dir)
    if worktree_is_present(context, record):
        parts["worktree"] = _scan_worktree(context, record, git_can_open)
        pristine = parts["worktree"].pristine
    else:
        pristine = _paths_in_index(git_dir) if git_can_open else []
    keep_objects.pin(
        context.common, git_dir if git_can_open else None, tip, catalog.REFS + archive.id
    )
    path = catalog.folder(context, archive.id) / catalog.WORKTREE
    tar.write(path, parts, {"pristine": nul_joined(pristine)})
    saved = {name: _saved(part) for name, part in parts.items()}
    head = refs.resolve(git_dir, "HEAD") if git_can_open else None
    archive = catalog.with_tar_size(context, archive, catalog.WORKTREE)
    archive = replace(archive, tip=tip, head=head, worktree=saved.get("worktree"))
    return catalog.save(context, replace(archive, git_dir=saved["git"] if git_can_open else None))


@_retrying
def save_home(context: Context, record: Record, archive: Archive) -> Archive:
    if not home.belongs_to_agent(context, record):
        return archive
    scanned = _scan_home(record)
    tar.write(catalog.folder(context, archive.id) / catalog.HOME, {"home": scanned}, {})
    archive = catalog.with_tar_size(context, archive, catalog.HOME)
    names = tuple(secrets.values(record.home)) or archive.secrets
    return catalog.save(context, replace(archive, home=_saved(scanned), secrets=names))


def save_local_home(context: Context, record: Record, archive: Archive) -> None:
    """The home that an agent on a host has here. Someone may have put files in it."""
    scanned = _scan_home(record)
    tar.write(catalog.folder(context, archive.id) / catalog.LOCAL_HOME, {"home": scanned}, {})


def resave_worktree_if_changed(context: Context, record: Record, archive: Archive) -> Archive:
    """The last check before a deletion: save again if anything has changed since."""

    def is_current(archive: Archive) -> bool:
        if archive.worktree is None:
            return False
        files_now = scan.digest(record.worktree, {".git", *archive.worktree.dropped})
        git_dir = archive.git_dir and Saved(
            scan.digest(context.checkout(record).git_dir, _NOT_IN_GIT_DIR)
        )
        is_same = (files_now, git_dir) == (archive.worktree.digest, archive.git_dir)
        caches = Caches(record.worktree, disposable=context.settings.disposable)
        return is_same and caches.can_still_drop(archive.worktree.dropped)

    if not worktree_is_present(context, record):
        return archive
    return _resave_until_current(context, record, archive, is_current, save_worktree)


def resave_home_if_changed(context: Context, record: Record, archive: Archive) -> Archive:
    def is_current(archive: Archive) -> bool:
        saved = archive.home or Saved("")
        now = scan.digest(record.home, {*_not_in_home(record), *saved.dropped})
        return now == saved.digest and Caches(record.home).can_still_drop(saved.dropped)

    if not home.belongs_to_agent(context, record):
        return archive
    return _resave_until_current(context, record, archive, is_current, save_home)


def _resave_until_current(
    context: Context,
    record: Record,
    archive: Archive,
    is_current: Callable[[Archive], bool],
    save: _Save,
) -> Archive:
    for _ in range(_TRIES):
        if catalog.is_complete(context, archive) and is_current(archive):
            return archive
        archive = save(context, record, archive)
    hint = "Stop whatever is writing there, then run the same command again."
    raise FailedError("save_failed", f"files in {record.home} keep changing", hint)


def _scan_home(record: Record) -> Scan:
    return scan.scan_folder(record.home, leave_out=_not_in_home(record), caches=Caches(record.home))


def _scan_worktree(context: Context, record: Record, git_can_open: bool) -> Scan:
    if git_can_open and layout.point_to_each_other(
        record.worktree, context.checkout(record).git_dir
    ):
        # If git cannot read the worktree, fall through and save every file.
        with suppress(FailedError):
            return scan.scan_worktree(
                record.worktree, record.checked_out, context.settings.disposable
            )
    return scan.scan_folder(record.worktree, leave_out={".git"})


def _paths_in_index(git_dir: Path) -> list[str]:
    """When the worktree's files are gone, a restore can only check out what is in the index."""
    with suppress(FailedError):
        entries = status.index_entries(git_dir)
        return [entry.path for entry in entries if entry.stage == "0" and entry.tag.upper() != "S"]
    return []


def _not_in_home(record: Record) -> set[str]:
    names = {identity.FILE, identity.SECRETS, identity.LAUNCH, identity.HOOKS_TOP}
    if not fence.is_replaced(record.home):
        names.add(".git")
    if record.work_main.is_symlink():
        names.add("work-main")
    if record.has_worktree and files.is_real_folder(record.worktree):
        names.add("worktree")
    return names


def _saved(scanned: Scan) -> Saved:
    return Saved(scanned.digest, tuple(scanned.dropped), scanned.work_in_caches)
