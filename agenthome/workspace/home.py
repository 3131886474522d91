"""The home folder: its identity, its fence and its link to main."""

import os

from agenthome.errors import RefusedError
from agenthome.git import layout
from agenthome.guard import fence
from agenthome.state import identity, locate, locks
from agenthome.state.agents import Record
from agenthome.state.context import Context
from agenthome.state.identity import Identity
from agenthome.util import files, trash
from agenthome.workspace import git_exclude


def identity_of(context: Context, record: Record) -> Identity:
    return Identity(
        record.id, record.name, record.profile, record.home, context.store, context.place.common
    )


def belongs_to_agent(context: Context, record: Record) -> bool:
    """Whether the folder at the home's path is provably this agent's home."""
    if not os.path.isdir(record.home) or record.home.resolve() != record.home:
        return False
    if owner := identity.read(record.home):
        return (owner.id, owner.home, owner.store) == (record.id, record.home, context.store)
    if record.has_worktree and layout.point_to_each_other(
        record.worktree, context.checkout(record).git_dir
    ):
        return True
    # If an operation was killed before it wrote the identity file, the home holds at most the
    # identity folder and a temporary file in it.
    paths = (path for path, _ in files.walk(record.home))
    temporary_prefix = f"{identity.FOLDER}/{files.TEMPORARY_PREFIX}"
    return bool(record.operation) and all(
        path == identity.FOLDER or path.startswith(temporary_prefix) for path in paths
    )


def create(context: Context, record: Record) -> None:
    """Create the home folder and write the agent's identity into it."""
    if files.holds_only_folders(record.home):
        for leftover in record.home.iterdir():
            files.remove_empty_folders(leftover)
    if os.path.lexists(record.home) and not belongs_to_agent(context, record):
        message = f"{record.home} already exists, and is not {record.name}'s home"
        raise RefusedError("home_exists", message, "Move it away, then run this again.")
    if context.main_checkout:
        with locks.repo(context, f"adding {record.name}"):
            git_exclude.add(context, record.home)
    is_beside_repo = context.has_repo and not record.home.is_relative_to(context.root)
    is_repos_folder = not context.place.outside or "homes_dir" in context.project_settings
    if is_beside_repo and is_repos_folder and record.home.parent == context.homes:
        locate.remember_homes_folder(context.place, context.homes, context.root)
    record.home.mkdir(parents=True, exist_ok=True)
    identity.write(identity_of(context, record))
    set_fence(context, record)
    for name in ("reports", "scratch"):
        if not os.path.lexists(record.home / name):
            (record.home / name).mkdir()


def remove_temporary_files(context: Context, record: Record) -> None:
    """Before resuming an operation, remove the temporary files of interrupted writes."""
    if record.operation and belongs_to_agent(context, record):
        files.remove_temporary_files(record.home)


def set_fence(context: Context, record: Record) -> None:
    if not context.settings.fence:
        fence.remove(context.store, record.home)
    elif not fence.is_intact(record.home) and not fence.is_replaced(record.home):
        fence.build(record.home)


def main_link_target(context: Context, record: Record) -> str | None:
    return str(context.main_checkout) if record.tracks_main and context.main_checkout else None


def link_main(context: Context, record: Record) -> None:
    """Create, update or remove the `work-main` link. A file or folder of that name is kept."""
    target = main_link_target(context, record)
    if target is None:
        unlink_main(context, record)
    elif record.work_main.is_symlink() or not record.work_main.exists():
        files.link(record.work_main, target)


def unlink_main(context: Context, record: Record) -> None:
    if belongs_to_agent(context, record) and record.work_main.is_symlink():
        record.work_main.unlink()


def remove(context: Context, record: Record) -> None:
    """Delete the home, if it is this agent's. The caller has saved what it holds."""
    if belongs_to_agent(context, record) or not os.path.lexists(record.home):
        trash.discard(context.store, record.home)
    if context.main_checkout:
        with locks.repo(context, f"removing {record.name}"):
            git_exclude.remove(context, record.home)
