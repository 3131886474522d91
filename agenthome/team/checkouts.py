"""Handing a checkout to a script, as a path or as GitPython's `Repo`.

agenthome itself never uses GitPython, which misreads `config.worktree` and version 4 of the index.
"""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from agenthome.errors import InputError
from agenthome.project.agent import Agent
from agenthome.project.context import Context

if TYPE_CHECKING:
    from git import Repo

_UNREADABLE = {"extensions.refstorage": "reftable", "extensions.objectformat": "sha256"}


def working_folder(agent: Agent) -> Path:
    if agent.host:
        hint = f"Work there with `agenthome exec {agent.name} -- COMMAND`."
        raise InputError("on_host", f"{agent.name}'s worktree is on {agent.host.name}", hint)
    return agent.worktree if agent.has_worktree else agent.home


def main_repo(context: Context) -> "Repo":
    return _open(context, context.repo)


def agent_repo(agent: Agent) -> "Repo":
    """A worktree that is no longer the agent's is refused, since it could be any repo."""
    from agenthome.agents.workspace import health

    working_folder(agent)
    health.require_no_serious_problem(agent)
    return _open(agent.context, agent.checkout.path)


def _open(context: Context, folder: Path) -> "Repo":
    hint = f"Run git itself in {folder}."
    for key, value in _UNREADABLE.items():
        if context.git_config.get(key) == value:
            raise InputError("unsupported_repo", f"GitPython cannot read a {value} repo", hint)
    if os.path.expandvars(folder) != str(folder):  # It would run git in some other folder.
        raise InputError("unsupported_repo", "GitPython takes this path's $ for a variable", hint)
    import git

    # To open a bare repo that has the guard's `includeIf`, it reads `git_dir` before it sets that.
    repo = git.Repo.__new__(git.Repo)
    repo.git_dir = str(context.common)
    git.Repo.__init__(repo, folder, expand_vars=False)
    return repo
