"""Updating agents after their repo was moved or copied, with or without the homes."""

import os
from pathlib import Path

from agenthome.agents.workspace import home, worktree
from agenthome.project import locate
from agenthome.project.agent import Agent
from agenthome.project.store import identity, records
from agenthome.sessions.process import tracking
from agenthome.util import files


def with_new_paths(agent: Agent) -> Agent:
    """The agent with its paths as they would be under the repo's present root."""
    old, new = agent.record.root, agent.context.root
    moved = agent.replace(root=new)
    alongside = Path(os.path.normpath(new / os.path.relpath(agent.home, old)))
    if agent.home.is_relative_to(old) or _has_come_along(agent, alongside):
        moved = moved.replace(home=alongside)
    elif old != new and _has_come_along(agent, agent.context.homes / agent.name):
        moved = moved.replace(home=agent.context.homes / agent.name)  # Both were renamed.
    if agent.record.blueprint.startswith(f"{old}/"):
        moved = moved.replace(blueprint=agent.record.blueprint.replace(f"{old}/", f"{new}/", 1))
    return moved


def _has_come_along(agent: Agent, new_home: Path) -> bool:
    """A home outside the checkout moves too if the folder that holds both is moved."""
    if owner := identity.read(new_home):
        return owner.id == agent.id
    # A retired agent has no home, so only the folder of homes can tell.
    return new_home.parent.is_dir() and not agent.home.parent.exists()


def after_move(agent: Agent) -> Agent | None:
    """The agent with its new paths, if the repo has moved and the home is at the new path."""
    if agent.record.root == agent.context.root:
        return None
    moved = with_new_paths(agent)
    owner = identity.read(moved.home)
    if owner is None or owner.id != agent.id:
        return None
    # A home outside a copied repo stays with the original. A new repo at the old path is not that.
    is_shared = owner.home == moved.home and owner.store != agent.store
    originals = records.readable(owner.store) if is_shared else []
    return None if any(original.id == agent.id for original in originals) else moved


def repair(agent: Agent) -> Agent:
    """Update the agent's paths. The record is saved last, so that a killed repair is retried."""
    moved = after_move(agent)
    if moved is None:
        return agent
    if tracking.belongs_to_another_team(agent):
        # The record came with a copy of the repo, so its processes belong to the original.
        tracking.forget(agent)
    slot, pointer = moved.record.slot, files.read(moved.worktree / ".git") or b""
    if slot and slot.encode() in pointer and files.is_real_folder(moved.worktree):
        worktree.repair_pointers(moved.worktree, moved.checkout.git_dir)
        worktree.install_guard(moved)
    if locate.is_marked_for_homes(moved.home.parent):
        locate.remember_homes_folder(agent.context.place, moved.home.parent, agent.context.root)
    home.write_identity(moved)
    home.link_main(moved)
    return moved.save()
