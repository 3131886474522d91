"""Deciding whether a runtime may skip its question about trusting the project's folder."""

import stat
from pathlib import Path

from agenthome.git.runner import git
from agenthome.project.agent import Agent
from agenthome.sessions.runtimes.base import Launch
from agenthome.util import files


def can_skip(agent: Agent, launch: Launch, *names: str) -> bool:
    """`names` are the files and folders through which a repo makes the runtime run commands.

    If the repo has none of them, and the agent is confined, a person has nothing to judge.
    """
    if launch.mode.headless or not launch.confined_by or launch.command.cwd != agent.worktree:
        return False
    for folder in (agent.worktree, agent.context.root):
        if any(_has_content(folder / name) for name in names):
            return False
    deeper = [f":(glob,icase)**/{name}{below}" for name in names for below in ("", "/**")]
    if git(agent.worktree, "ls-files", "--recurse-submodules", "--", *deeper).raw:
        return False
    untracked = git(
        agent.worktree, "ls-files", "-z", "--others", "--exclude-standard", "--", *deeper
    )
    return not any(_has_content(agent.worktree / path) for path in untracked.fields)


def _has_content(path: Path) -> bool:
    """Claude Code's sandbox leaves empty files and folders of these names."""
    if path.is_dir():
        return any(info.st_size and not stat.S_ISDIR(info.st_mode) for _, info in files.walk(path))
    return path.exists() and path.stat().st_size > 0
