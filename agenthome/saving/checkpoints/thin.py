"""Deleting old checkpoints, so that their number and their size are bounded."""

import os
from itertools import pairwise

from agenthome.project.agent import Agent
from agenthome.saving.checkpoints import store
from agenthome.saving.checkpoints.state import ROUTINE, Checkpoint

NEWEST, BEFORE_A_LOSS, HOURS, DAYS = 50, 30, 24, 30
MAX_BYTES = 1 << 30


def thin(agent: Agent) -> None:
    """The caller holds the lock. This also deletes what a killed checkpoint has left."""
    entries = (entry for entry in os.scandir(store.folder(agent)) if not entry.is_dir())
    sizes = {entry.name: entry.stat(follow_symlinks=False).st_size for entry in entries}
    needed = {
        name for kept in to_keep(list(store.newest_first(agent)), sizes) for name in kept.stored_in
    }
    # The records go first, so that a kill leaves none without its files.
    for name in sorted(sizes.keys() - needed, key=lambda name: not name.endswith(".json")):
        (store.folder(agent) / name).unlink()


def to_keep(newest_first: list[Checkpoint], sizes: dict[str, int]) -> list[Checkpoint]:
    losses = [old for new, old in pairwise(newest_first) if _came_before_a_loss(old, new)]
    # If there is no room for all of them, the earlier in this list stay.
    wanted = [
        *newest_first[:2],
        *losses[:BEFORE_A_LOSS],
        *newest_first[:NEWEST],
        *_last_of_each(newest_first, len("2000-01-01T00"))[:HOURS],
        *_last_of_each(newest_first, len("2000-01-01"))[:DAYS],
    ]
    kept: dict[str, Checkpoint] = {}
    names: set[str] = set()
    for checkpoint in wanted:
        more = names | checkpoint.stored_in
        if len(kept) < 2 or sum(sizes.get(name, 0) for name in more) <= MAX_BYTES:
            kept[checkpoint.id], names = checkpoint, more
    return list(kept.values())


def _came_before_a_loss(old: Checkpoint, new: Checkpoint) -> bool:
    """A commit also leaves fewer files to save, but it moves HEAD."""
    is_same_commit = old.state.repos[0].head == new.state.repos[0].head
    has_lost_files = not old.state.contents().keys() <= new.state.contents().keys()
    return old.reason not in ROUTINE or (is_same_commit and has_lost_files)


def _last_of_each(newest_first: list[Checkpoint], time_length: int) -> list[Checkpoint]:
    periods: dict[str, Checkpoint] = {}
    for checkpoint in newest_first:
        periods.setdefault(checkpoint.time[:time_length], checkpoint)
    return list(periods.values())
