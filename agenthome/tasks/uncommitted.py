"""An agent's uncommitted work, as `status` shows it.

People and scripts ask for this again and again, so it keeps what spares git from repeating itself.
No gate relies on it.
"""

import os
from contextlib import suppress
from pathlib import Path

from agenthome.git import line_counts, refreshed_index
from agenthome.git.line_counts import Count
from agenthome.git.status import Status
from agenthome.project.agent import Agent
from agenthome.project.store import agent_changes, snapshots
from agenthome.project.store.stored import Stored
from agenthome.project.task import Size
from agenthome.tasks.unlanded import Commits, total
from agenthome.util import files
from agenthome.util.value import Value


class _Counted(Value):
    """How some tracked files differed from a commit."""

    since: str
    stamps: list[str]
    """Those of the index and of the files."""
    counts: list[Count]


_COUNTED = Stored("lines", _Counted, None)


def status(agent: Agent) -> Status:
    index = agent.checkout.git_dir / "index"
    if copy := refreshed_index.copy_of(index, agent.worktree, agent.status_cache):
        found = agent_changes.of_agent(agent, hidden_edits=False, index=copy)
        if refreshed_index.is_current(copy, index):
            return found
    return agent_changes.of_agent(agent, hidden_edits=False)


def added_to(committed: Commits, agent: Agent, found: Status) -> Size:
    """The net change, so a line that was committed and then edited again counts once."""
    counts = committed.counts
    if found.staged or found.edited:
        paths = {path for count in counts for path in (count.path, count.old_path) if path}
        paths |= found.staged | found.edited
        # These say which files are binary.
        paths |= {path for path in found.untracked if path.endswith(".gitattributes")}
        counts = _count_tracked(agent, committed.start, paths)
    untracked, worktree = sorted(found.untracked), agent.worktree
    read, unread = untracked[: snapshots.MAX_FILES], untracked[snapshots.MAX_FILES :]
    new = (line_counts.of_new_file(worktree, path, snapshots.MAX_FILE_BYTES) for path in read)
    return total([*counts, *new, *map(Count, unread)])


def _count_tracked(agent: Agent, since: str, paths: set[str]) -> list[Count]:
    index = agent.checkout.git_dir / "index"
    stamps = [_stamp(index), *(_stamp(agent.worktree / path) for path in sorted(paths))]
    last = _COUNTED.load(agent.status_cache)
    if last and (last.since, last.stamps) == (since, stamps):
        return last.counts
    counts = line_counts.in_worktree(agent.worktree, since, paths)
    has_submodule = any((agent.worktree / path).is_dir() for path in paths)  # No stamp covers one.
    if not (has_submodule or any(stamp.endswith(files.RECENT) for stamp in stamps)):
        with suppress(OSError):  # A sandbox cannot write the store.
            _COUNTED.save(agent.status_cache, _Counted(since, stamps, counts))
    return counts


def _stamp(path: Path) -> str:
    try:
        return files.stamp_to_keep(os.lstat(path))
    except OSError:
        return f"no {path}"
