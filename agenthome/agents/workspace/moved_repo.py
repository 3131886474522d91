"""Updating agents after their repo was moved or copied, with or without the homes."""

import os
from pathlib import Path

from agenthome.agents.workspace import home, worktree
from agenthome.project import locate
from agenthome.project.agent import Agent
from agenthome.project.store import identity, records
from agenthome.sessions.process import daemons
from agenthome.util import files


def with_new_paths(agent: Agent) -> Agent:
    """The record with its paths as they would be under the repo's present root."""
    moved = agent.replace(root=agent.context.root)
    alongside = Path(
        os.path.normpath(agent.context.root / os.path.relpath(agent.home, agent.record.root))
    )
    if agent.home.is_relative_to(agent.record.root) or _has_come_along(agent, alongside):
        moved = moved.replace(home=alongside)
    elif agent.record.root != agent.context.root and _has_come_along(
        agent, agent.context.homes / agent.name
    ):
        moved = moved.replace(home=agent.context.homes / agent.name)  # Both were renamed.
    if agent.record.blueprint.startswith(f"{agent.record.root}/"):
        relative = agent.record.blueprint.removeprefix(f"{agent.record.root}/")
        moved = moved.replace(blueprint=f"{agent.context.root}/{relative}")
    return moved


def _has_come_along(agent: Agent, new_home: Path) -> bool:
    """A home outside the checkout moves too if the folder that holds both is moved."""
    if owner := identity.read(new_home):
        return owner.id == agent.id
    # A retired agent has no home, so only the folder of homes can tell.
    return new_home.parent.is_dir() and not agent.home.parent.exists()


def after_move(agent: Agent) -> Agent | None:
    """The record with its new paths, if the repo has moved and the home is at the new path."""
    moved = with_new_paths(agent)
    owner = identity.read(moved.home)
    if agent.record.root == agent.context.root or owner is None or owner.id != agent.id:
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
    if daemons.belongs_to_another_team(agent):
        # The record came with a copy of the repo, so its processes belong to the original.
        daemons.forget(agent)
    pointer = files.read(moved.worktree / ".git") or b""
    if (
        moved.record.slot
        and moved.record.slot.encode() in pointer
        and files.is_real_folder(moved.worktree)
    ):
        worktree.repair_pointers(moved.worktree, moved.checkout.git_dir)
        worktree.install_guard(moved)
    if locate.is_marked_for_homes(moved.home.parent):
        locate.remember_homes_folder(agent.context.place, moved.home.parent, agent.context.root)
    identity.write(home.identity_of(moved))
    home.link_main(moved)
    return moved.save()
