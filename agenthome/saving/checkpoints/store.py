"""An agent's checkpoints on disk. They are in a private folder in its worktree's git dir.

    ID.json      what the checkpoint records
    ID.tar       the files that were new in it, laid out as in an archive
    ID-N.pack    the git objects that were new in it
    scratch/     the copies of the index that `git status` is run on, and a pack being written

Every sandbox lets the agent write there, the folder outlives the home, and an archive takes it
along. Git itself never looks in it, so no ref shows a checkpoint, and no file becomes an object.
"""

import fcntl
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from agenthome.errors import RefusedError
from agenthome.project.agent import Agent
from agenthome.project.store.stored import Stored
from agenthome.saving.checkpoints.state import Checkpoint
from agenthome.util import parallel

FOLDER = "agenthome-checkpoints"
SCRATCH = f"{FOLDER}/scratch"

_LOCK_SECONDS = 120
_RECORD = Stored("{}.json", Checkpoint, None, mode=0o600)


def folder(agent: Agent) -> Path:
    return agent.checkout.git_dir / FOLDER


@contextmanager
def locked(agent: Agent) -> Iterator[None]:
    """Only checkpoints take this lock. It is on the folder, so a sandbox can take it too."""
    folder(agent).mkdir(mode=0o700, exist_ok=True)
    descriptor = os.open(folder(agent), os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)

    def try_lock() -> bool:
        with suppress(BlockingIOError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        return False

    try:
        if not parallel.wait_for(try_lock, _LOCK_SECONDS):
            message = f"another checkpoint or rewind has not ended after {_LOCK_SECONDS} s"
            raise RefusedError("locked", message, "Let it finish, then run this again.")
        yield
    finally:
        os.close(descriptor)


def _numbers(agent: Agent) -> list[int]:
    names = (path.stem for path in folder(agent).glob("*.json"))
    return sorted((int(name) for name in names if name.isdecimal()), reverse=True)


def next_id(agent: Agent) -> str:
    return str(max(_numbers(agent), default=0) + 1)


def newest_first(agent: Agent) -> Iterator[Checkpoint]:
    """One that is damaged is passed over."""
    for name in map(str, _numbers(agent)):
        checkpoint = _RECORD.load(folder(agent), name)
        if checkpoint and checkpoint.id == name:
            yield checkpoint


def newest(agent: Agent) -> Checkpoint | None:
    return next(newest_first(agent), None)


def last_seen(agent: Agent, checkpoint: Checkpoint) -> float:
    """When the worktree was last found to be as it has it. That is its record's time."""
    return _RECORD.path(folder(agent), checkpoint.id).lstat().st_mtime


def mark_seen(agent: Agent, checkpoint: Checkpoint) -> None:
    os.utime(_RECORD.path(folder(agent), checkpoint.id), follow_symlinks=False)


def has(agent: Agent, names: Iterable[str]) -> bool:
    """Whether these files are all there. A power cut can leave one empty."""
    paths = [folder(agent) / name for name in names]
    return all(p.parent == folder(agent) and p.is_file() and p.stat().st_size for p in paths)


def save(agent: Agent, checkpoint: Checkpoint) -> None:
    """Call this last, so that a kill leaves either a whole checkpoint or none."""
    _RECORD.save(folder(agent), checkpoint, checkpoint.id)
