"""The home folder: its identity, its fence and its link to main."""

import os

from agenthome.agents.workspace import git_exclude
from agenthome.errors import RefusedError
from agenthome.git import layout
from agenthome.guard import fence
from agenthome.project import locate
from agenthome.project.agent import Agent
from agenthome.project.store import identity, locks
from agenthome.project.store.identity import Identity
from agenthome.util import files, trash


def identity_of(agent: Agent) -> Identity:
    return Identity(
        agent.id,
        agent.name,
        agent.record.profile,
        agent.home,
        agent.store,
        agent.context.place.common,
    )


def belongs_to_agent(agent: Agent) -> bool:
    """Whether the folder at the home's path is provably this agent's home."""
    if not os.path.isdir(agent.home) or agent.home.resolve() != agent.home:
        return False
    if owner := identity.read(agent.home):
        return (owner.id, owner.home, owner.store) == (agent.id, agent.home, agent.store)
    if agent.has_worktree and layout.point_to_each_other(agent.worktree, agent.checkout.git_dir):
        return True
    # If an operation was killed before it wrote the identity file, the home holds at most the
    # identity folder and a temporary file in it.
    paths = (path for path, _ in files.walk(agent.home))
    temporary_prefix = f"{identity.FOLDER}/{files.TEMPORARY_PREFIX}"
    return bool(agent.operation) and all(
        path == identity.FOLDER or path.startswith(temporary_prefix) for path in paths
    )


def create(agent: Agent) -> None:
    """Create the home folder and write the agent's identity into it."""
    if files.holds_only_folders(agent.home):
        for leftover in agent.home.iterdir():
            files.remove_empty_folders(leftover)
    if os.path.lexists(agent.home) and not belongs_to_agent(agent):
        message = f"{agent.home} already exists, and is not {agent.name}'s home"
        raise RefusedError("home_exists", message, "Move it away, then run this again.")
    if agent.context.main_checkout:
        with locks.repo(agent.context, f"adding {agent.name}"):
            git_exclude.add(agent.context, agent.home)
    is_beside_repo = agent.context.has_repo and not agent.home.is_relative_to(agent.context.root)
    is_repos_folder = (
        not agent.context.place.outside or "homes_dir" in agent.context.project_settings
    )
    if is_beside_repo and is_repos_folder and agent.home.parent == agent.context.homes:
        locate.remember_homes_folder(agent.context.place, agent.context.homes, agent.context.root)
    agent.home.mkdir(parents=True, exist_ok=True)
    identity.write(identity_of(agent))
    set_fence(agent)
    for name in ("reports", "scratch"):
        if not os.path.lexists(agent.home / name):
            (agent.home / name).mkdir()


def remove_temporary_files(agent: Agent) -> None:
    """Before resuming an operation, remove the temporary files of interrupted writes."""
    if agent.operation and belongs_to_agent(agent):
        files.remove_temporary_files(agent.home)


def set_fence(agent: Agent) -> None:
    if not agent.context.settings.fence:
        fence.remove(agent.store, agent.home)
    elif not fence.is_intact(agent.home) and not fence.is_replaced(agent.home):
        fence.build(agent.home)


def main_link_target(agent: Agent) -> str | None:
    return (
        str(agent.context.main_checkout)
        if agent.record.tracks_main and agent.context.main_checkout
        else None
    )


def link_main(agent: Agent) -> None:
    """Create, update or remove the `work-main` link. A file or folder of that name is kept."""
    target = main_link_target(agent)
    if target is None:
        unlink_main(agent)
    elif agent.work_main.is_symlink() or not agent.work_main.exists():
        files.link(agent.work_main, target)


def unlink_main(agent: Agent) -> None:
    if belongs_to_agent(agent) and agent.work_main.is_symlink():
        agent.work_main.unlink()


def remove(agent: Agent) -> None:
    """Delete the home, if it is this agent's. The caller has saved what it holds."""
    if belongs_to_agent(agent) or not os.path.lexists(agent.home):
        trash.discard(agent.store, agent.home)
    if agent.context.main_checkout:
        with locks.repo(agent.context, f"removing {agent.name}"):
            git_exclude.remove(agent.context, agent.home)
