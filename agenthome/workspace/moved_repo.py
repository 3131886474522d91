"""Updating agents after their repo was moved or copied, with or without the homes."""

import os
from dataclasses import replace
from pathlib import Path

from agenthome.process import daemons
from agenthome.state import agents, identity, locate
from agenthome.state.agents import Record
from agenthome.state.context import Context
from agenthome.util import files
from agenthome.workspace import home, worktree


def with_new_paths(context: Context, record: Record) -> Record:
    """The record with its paths as they would be under the repo's present root."""
    moved = replace(record, root=context.root)
    alongside = Path(os.path.normpath(context.root / os.path.relpath(record.home, record.root)))
    if record.home.is_relative_to(record.root) or _has_come_along(record, alongside):
        moved = replace(moved, home=alongside)
    elif record.root != context.root and _has_come_along(record, context.homes / record.name):
        moved = replace(moved, home=context.homes / record.name)  # Both were renamed.
    if record.blueprint.startswith(f"{record.root}/"):
        relative = record.blueprint.removeprefix(f"{record.root}/")
        moved = replace(moved, blueprint=f"{context.root}/{relative}")
    return moved


def _has_come_along(record: Record, new_home: Path) -> bool:
    """A home outside the checkout moves too if the folder that holds both is moved."""
    if owner := identity.read(new_home):
        return owner.id == record.id
    # A retired agent has no home, so only the folder of homes can tell.
    return new_home.parent.is_dir() and not record.home.parent.exists()


def after_move(context: Context, record: Record) -> Record | None:
    """The record with its new paths, if the repo has moved and the home is at the new path."""
    moved = with_new_paths(context, record)
    owner = identity.read(moved.home)
    if record.root == context.root or owner is None or owner.id != record.id:
        return None
    # A home outside a copied repo stays with the original. A new repo at the old path is not that.
    is_shared = owner.home == moved.home and owner.store != context.store
    originals = agents.readable(owner.store) if is_shared else []
    return None if any(original.id == record.id for original in originals) else moved


def repair(context: Context, record: Record) -> Record:
    """Update the agent's paths. The record is saved last, so that a killed repair is retried."""
    moved = after_move(context, record)
    if moved is None:
        return record
    if daemons.belongs_to_another_team(context, record):
        # The record came with a copy of the repo, so its processes belong to the original.
        daemons.forget(context, record)
    pointer = files.read(moved.worktree / ".git") or b""
    if moved.slot and moved.slot.encode() in pointer and files.is_real_folder(moved.worktree):
        worktree.repair_pointers(moved.worktree, context.checkout(moved).git_dir)
        worktree.install_guard(context, moved)
    if locate.is_marked_for_homes(moved.home.parent):
        locate.remember_homes_folder(context.place, moved.home.parent, context.root)
    identity.write(home.identity_of(context, moved))
    home.link_main(context, moved)
    return agents.save(context.store, moved)
