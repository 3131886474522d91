"""Saving a worktree and a home into an archive, and making sure that the archive is still true."""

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

# These belong to one registration, and not to the work.
_NOT_IN_GIT_DIR = {"gitdir", "commondir", "locked", "index.lock", "HEAD.lock"}
_TRIES = 4

_Save = Callable[[Context, Record, Archive], Archive]


def worktree_is_present(context: Context, record: Record) -> bool:
    return home.is_ours(context, record) and worktree.is_ours(context, record.slot, record.worktree)


def check_savable(context: Context, record: Record) -> tuple[str, ...]:
    """Refuse now what would stop a save later. Returns what would be dropped."""
    if not home.is_ours(context, record):
        return ()
    dropped = []
    if worktree_is_present(context, record):
        found = _scan_worktree(
            context, record, keep_objects.has_head(context.checkout(record).git_dir)
        )
        dropped = [f"worktree/{path}" for path in found.dropped]
    return (*dropped, *_scan_home(record).dropped)


def _retrying(save: _Save) -> _Save:
    """Start again if a file changes during the save, as a running agent's may."""

    @wraps(save)
    def patient(context: Context, record: Record, archive: Archive) -> Archive:
        for _ in range(_TRIES - 1):
            try:
                return save(context, record, archive)
            except FailedError as error:
                if error.code != "save_failed":
                    raise
        return save(context, record, archive)

    return patient


@_retrying
def save_worktree(context: Context, record: Record, archive: Archive) -> Archive:
    """Save the worktree and its git dir, or whichever of the two is left."""
    git_dir, tip = (
        context.checkout(record).git_dir,
        refs.tip(context.repo, context.checkout(record).branch),
    )
    # Surveyed before its commits are pinned, so that any later commit shows as a change.
    parts = (
        {"git": scan.scan_folder(git_dir, leave_out=_NOT_IN_GIT_DIR)} if git_dir.is_dir() else {}
    )
    is_open = keep_objects.has_head(git_dir)
    if worktree_is_present(context, record):
        parts["worktree"] = _scan_worktree(context, record, is_open)
        pristine = parts["worktree"].pristine
    else:
        pristine = _in_index(git_dir) if is_open else []
    keep_objects.pin(context.common, git_dir if is_open else None, tip, catalog.REFS + archive.id)
    path = catalog.folder(context, archive.id) / catalog.WORKTREE
    tar.write(path, parts, {"pristine": nul_joined(pristine)})
    saved = {name: _saved(part) for name, part in parts.items()}
    head = refs.resolve(git_dir, "HEAD") if is_open else None
    archive = catalog.with_size(context, archive, catalog.WORKTREE)
    archive = replace(archive, tip=tip, head=head, worktree=saved.get("worktree"))
    return catalog.save(context, replace(archive, git_dir=saved["git"] if is_open else None))


@_retrying
def save_home(context: Context, record: Record, archive: Archive) -> Archive:
    if not home.is_ours(context, record):
        return archive
    found = _scan_home(record)
    tar.write(catalog.folder(context, archive.id) / catalog.HOME, {"home": found}, {})
    archive = catalog.with_size(context, archive, catalog.HOME)
    names = tuple(secrets.values(record.home)) or archive.secrets
    return catalog.save(context, replace(archive, home=_saved(found), secrets=names))


def resave_worktree_if_changed(context: Context, record: Record, archive: Archive) -> Archive:
    """The last check before a deletion: save again if anything has changed since."""

    def is_true(archive: Archive) -> bool:
        if archive.worktree is None:
            return False
        files_now = scan.digest(record.worktree, {".git", *archive.worktree.dropped})
        git_dir = archive.git_dir and Saved(
            scan.digest(context.checkout(record).git_dir, _NOT_IN_GIT_DIR)
        )
        is_same = (files_now, git_dir) == (archive.worktree.digest, archive.git_dir)
        caches = Caches(record.worktree, disposable=context.settings.disposable)
        return is_same and caches.can_still_drop(archive.worktree.dropped)

    return (
        _resave_until_current(context, record, archive, is_true, save_worktree)
        if worktree_is_present(context, record)
        else archive
    )


def resave_home_if_changed(context: Context, record: Record, archive: Archive) -> Archive:
    def is_true(archive: Archive) -> bool:
        saved = archive.home or Saved("")
        now = scan.digest(record.home, {*_not_in_home(record), *saved.dropped})
        return now == saved.digest and Caches(record.home).can_still_drop(saved.dropped)

    is_there = home.is_ours(context, record)
    return (
        _resave_until_current(context, record, archive, is_true, save_home) if is_there else archive
    )


def _resave_until_current(
    context: Context,
    record: Record,
    archive: Archive,
    is_true: Callable[[Archive], bool],
    save: _Save,
) -> Archive:
    for _ in range(_TRIES):
        if catalog.is_complete(context, archive) and is_true(archive):
            return archive
        archive = save(context, record, archive)
    hint = "Stop whatever is writing there, then run the same command again."
    raise FailedError("save_failed", f"files in {record.home} keep changing", hint)


def _scan_home(record: Record) -> Scan:
    return scan.scan_folder(record.home, leave_out=_not_in_home(record), caches=Caches(record.home))


def _scan_worktree(context: Context, record: Record, is_open: bool) -> Scan:
    if is_open and layout.paired(record.worktree, context.checkout(record).git_dir):
        # In an agent too broken for git to read, nothing is left to git.
        with suppress(FailedError):
            return scan.scan_worktree(
                record.worktree, record.checked_out, context.settings.disposable
            )
    return scan.scan_folder(record.worktree, leave_out={".git"})


def _in_index(git_dir: Path) -> list[str]:
    """With the files gone, the index is the best that can be given back."""
    with suppress(FailedError):
        entries = status.index_entries(git_dir)
        return [entry.path for entry in entries if entry.stage == "0" and entry.tag.upper() != "S"]
    return []


def _not_in_home(record: Record) -> set[str]:
    names = {identity.FILE, identity.SECRETS, identity.LAUNCH, identity.HOOKS}
    if not fence.is_replaced(record.home):
        names.add(".git")
    if record.work_main.is_symlink():
        names.add("work-main")
    if record.has_worktree and files.is_real_folder(record.worktree):
        names.add("worktree")
    return names


def _saved(found: Scan) -> Saved:
    return Saved(found.digest, tuple(found.dropped), found.work_in_caches)
