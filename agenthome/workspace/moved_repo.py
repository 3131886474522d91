"""Following a repo that was moved or copied, with or without the homes."""

from dataclasses import replace

from agenthome.process import daemons
from agenthome.state import agents, identity
from agenthome.state.agents import Record
from agenthome.state.context import Context
from agenthome.util import files
from agenthome.workspace import home, worktree


def with_new_paths(context: Context, record: Record) -> Record:
    """The record with its paths as they would be under the repo's present root."""
    moved = replace(record, root=context.root)
    if record.home.is_relative_to(record.root):
        moved = replace(moved, home=context.root / record.home.relative_to(record.root))
    if record.blueprint.startswith(f"{record.root}/"):
        moved = replace(
            moved, blueprint=f"{context.root}{record.blueprint[len(str(record.root)) :]}"
        )
    return moved


def after_move(context: Context, record: Record) -> Record | None:
    """The translated record, if the repo has moved and the agent's home is at the new path."""
    moved = with_new_paths(context, record)
    found = identity.read(moved.home)
    if record.root == context.root or found is None or found.id != record.id:
        return None
    # A home outside a copied repo stays with the original.
    is_the_originals = (
        found.home == moved.home and found.store != context.store and found.store.exists()
    )
    return None if is_the_originals else moved


def repair(context: Context, record: Record) -> Record:
    """Fix the pointers. The record changes last, so that a killed repair is found again."""
    moved = after_move(context, record)
    if moved is None:
        return record
    if daemons.belongs_to_another_team(context, record):  # So do the processes that it lists.
        daemons.forget(context, record)
    pointer = files.read(moved.worktree / ".git") or b""
    if moved.slot and moved.slot.encode() in pointer and files.is_real_folder(moved.worktree):
        worktree.repair_pointers(moved.worktree, context.checkout(moved).git_dir)
        worktree.install_guard(context, moved)
    identity.write(home.identity_of(context, moved))
    home.link_main(context, moved)
    return agents.save(context.store, moved)
