"""The home folder: its identity, its fence and its link to main."""

import os

from agenthome.errors import RefusedError
from agenthome.git import layout
from agenthome.guard import fence
from agenthome.state import identity, locks
from agenthome.state.agents import Record
from agenthome.state.context import Site
from agenthome.state.identity import Identity
from agenthome.util import files, trash
from agenthome.workspace import git_exclude


def identity_of(site: Site, record: Record) -> Identity:
    return Identity(
        record.id, record.name, record.profile, record.home, site.store, site.place.common
    )


def is_ours(site: Site, record: Record) -> bool:
    """Whether the folder at the home's path is provably this agent's home."""
    if not os.path.isdir(record.home) or record.home.resolve() != record.home:
        return False
    if found := identity.read(record.home):
        return (found.id, found.home, found.store) == (record.id, record.home, site.store)
    if record.slot and layout.paired(record.worktree, site.git_dir(record)):
        return True
    # Killed before the identity was written, a home holds nothing else.
    names = (path for path, _ in files.walk(record.home))
    begun = (identity.FOLDER, f"{identity.FOLDER}/{files.TEMPORARY}")
    return bool(record.operation) and all(n == begun[0] or n.startswith(begun[1]) for n in names)


def found(site: Site, record: Record) -> None:
    """Make the folder and mark it as ours."""
    for leftover in record.home.iterdir() if files.holds_only_folders(record.home) else ():
        files.remove_empty_folders(leftover)
    if os.path.lexists(record.home) and not is_ours(site, record):
        raise RefusedError("home_exists", f"{record.home} is not ours", "Move it away.")
    if site.main:
        with locks.repo(site, f"adding {record.name}"):
            git_exclude.add(site, record.home)
    record.home.mkdir(parents=True, exist_ok=True)
    identity.write(identity_of(site, record))
    set_fence(site, record)
    for name in ("reports", "scratch"):
        if not os.path.lexists(record.home / name):
            (record.home / name).mkdir()


def sweep(site: Site, record: Record) -> None:
    """Before resuming an operation, remove what a write that was killed has left."""
    if record.operation and is_ours(site, record):
        files.sweep(record.home)


def set_fence(site: Site, record: Record) -> None:
    if not site.settings.fence:
        fence.remove(site.store, record.home)
    elif not fence.stands(record.home) and not fence.is_replaced(record.home):
        fence.build(record.home)


def link_target(site: Site, record: Record) -> str | None:
    return str(site.main) if record.tracks_main and site.main else None


def set_link(site: Site, record: Record) -> None:
    """Make `work-main` what it should be. A file or folder of that name is left alone."""
    target = link_target(site, record)
    if target is None:
        unlink(site, record)
    elif record.work_main.is_symlink() or not record.work_main.exists():
        files.link(record.work_main, target)


def unlink(site: Site, record: Record) -> None:
    if is_ours(site, record) and record.work_main.is_symlink():
        record.work_main.unlink()


def remove(site: Site, record: Record) -> None:
    """Delete the home, if it is ours. The caller has saved what it holds."""
    if is_ours(site, record) or not os.path.lexists(record.home):
        trash.discard(site.store, record.home)
    if site.main:
        with locks.repo(site, f"removing {record.name}"):
            git_exclude.remove(site, record.home)
