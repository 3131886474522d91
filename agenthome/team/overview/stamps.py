"""Telling that something may have changed, from the times of a few files and folders.

agenthome and git both write a file by renaming a new one into place. So the time of a folder
changes whenever a file in it does.
"""

import os
import time
from collections.abc import Iterable

from agenthome.project.agent import Agent
from agenthome.project.config import settings
from agenthome.project.context import Context
from agenthome.project.store import events
from agenthome.sessions import window
from agenthome.util.value import Value

Stamp = tuple[object, ...]

# A second change within one tick of the filesystem's clock leaves the same time. So a stamp also
# changes once more, when its files have been quiet for this long.
_SETTLE_NANOSECONDS = 1_000_000_000


class Sources(Value):
    """What a stamp is made from."""

    paths: tuple[str, ...]
    pids: tuple[int, ...] = ()
    """A process that is killed writes no file."""

    def stamp(self) -> Stamp:
        times = [_modified(path) for path in self.paths]
        is_settled = time.time_ns() - max(times) > _SETTLE_NANOSECONDS
        return (*times, *map(_exists, self.pids), is_settled)


def roster(context: Context, damaged: Iterable[str]) -> Sources:
    """An editor may fix a damaged record in place."""
    folder = context.store / "agents"
    return _of_paths(folder, *(folder / f"{name}.json" for name in damaged))


def agent(agent: Agent) -> Sources:
    paths = [agent.state_folder, agent.inbox]
    paths += [agent.state_folder / "messages", agent.home, agent.worktree]
    if agent.record.slot and agent.record.branch:
        paths += [
            agent.context.git_dir(agent.record.slot),
            agent.context.common / "refs/heads" / agent.record.branch,
        ]
    status = window.status(agent)
    processes = [] if status.activity == "stopped" else [status.supervisor, status.runtime]
    return Sources(tuple(map(str, paths)), tuple(p.pid for p in processes if p))


def main(context: Context) -> Sources:
    """What every agent's distance, lease and conflicts depend on."""
    paths = [context.root / settings.FILE]
    if context.has_repo:
        paths += [context.common / "refs/heads" / context.main_branch]
        paths += [context.common / name for name in ("packed-refs", "reftable")]
    return _of_paths(*paths)


def tasks(context: Context) -> Sources:
    return _of_paths(context.store / "tasks", events.log_file(context))


def _of_paths(*paths: os.PathLike[str]) -> Sources:
    return Sources(tuple(map(os.fspath, paths)))


def _modified(path: str) -> int:
    try:
        return os.stat(path).st_mtime_ns
    except OSError:
        return 0


def _exists(pid: int) -> bool:
    """psutil's check also reads a file, which would triple the cost of a stamp."""
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True
