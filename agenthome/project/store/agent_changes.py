"""An agent's uncommitted changes, not counting the files that were provided for it.

A provided file is one that agenthome copied into the worktree, or that a command such as `setup`
created there.
"""

import os
from collections.abc import Collection, Iterable
from pathlib import Path

from agenthome.git import status
from agenthome.git.status import Status
from agenthome.project.agent import Agent
from agenthome.project.store.stored import Stored

_PROVIDED = Stored("provided.json", dict[str, str], field="files")


def signature(path: Path) -> str:
    """A string that changes when the file does, but stays the same after a retire and restore."""
    try:
        info = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return "absent"
    return "folder" if path.is_dir() else f"{info.st_mode:o} {info.st_size} {info.st_mtime_ns}"


def is_mount_point(path: Path) -> bool:
    """While a command runs, Claude Code's sandbox has such a file at each path that it protects."""
    return signature(path).startswith("100444 0 ")


def mark_provided_since(agent: Agent, paths: Iterable[str], since: int) -> None:
    """Like `mark_provided`, for those of the paths that have changed from the time `since` on."""
    mark_provided(agent, [path for path in paths if _ctime(agent.worktree / path) >= since])


def mark_provided(agent: Agent, paths: Iterable[str]) -> None:
    """Record that these files are not the agent's work, as long as they stay unchanged."""
    signatures = {path: signature(agent.worktree / path) for path in paths}
    _PROVIDED.save(agent.state_folder, provided(agent) | signatures)


def of_checkout(
    worktree: Path,
    *,
    ignored: bool = False,
    hidden_edits: bool = True,
    index: Path | None = None,
    within: Collection[str] = (),
) -> Status:
    env = {"GIT_INDEX_FILE": str(index)} if index else None
    git_status = status.status(worktree, ignored=ignored, env=env, within=within)
    real = (p for p in git_status.untracked if not (p[0] == "." and is_mount_point(worktree / p)))
    git_status = git_status.replace(untracked=frozenset(real))
    if not hidden_edits:
        return git_status
    return git_status.replace(edited=git_status.edited | status.hidden_edits(worktree))


def of_agent(
    agent: Agent, *, ignored: bool = False, hidden_edits: bool = True, index: Path | None = None
) -> Status:
    """The worktree's status, without the provided files that are still unchanged."""
    git_status = of_checkout(
        agent.worktree, ignored=ignored, hidden_edits=hidden_edits, index=index
    )
    has_changes = git_status.edited or git_status.untracked or git_status.ignored
    known = provided(agent) if has_changes else {}

    def changed(paths: Iterable[str]) -> frozenset[str]:
        return frozenset(
            path
            for path in paths
            if path not in known or known[path] != signature(agent.worktree / path)
        )

    return git_status.replace(
        edited=changed(git_status.edited),
        untracked=changed(git_status.untracked),
        ignored=changed(git_status.ignored),
    )


def provided(agent: Agent) -> dict[str, str]:
    return _PROVIDED.load(agent.state_folder) or {}


def _ctime(path: Path) -> int:
    return path.lstat().st_ctime_ns if os.path.lexists(path) else 0
