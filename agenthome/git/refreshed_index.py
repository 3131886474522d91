"""A copy of a new worktree's index, with which `git status` need not read every file.

Git reads each file that is from the same second as the index, until a later `git status` rewrites
the index. Ours must not do that, since the lock that it takes can make the agent's own git fail.
"""

import os
import time
from contextlib import suppress
from pathlib import Path

from agenthome.git.runner import git
from agenthome.git.status import STRICT_CONFIG
from agenthome.util import files

# Reading fewer files than this is quicker than keeping a copy.
_MANY_FILES = 100
_REFRESH = "update-index -q --unmerged --ignore-submodules --refresh --force-write-index"


def copy_of(index: Path, worktree: Path, folder: Path) -> Path | None:
    """The copy in `folder`, made if need be. None if the index itself is as quick.

    A copy never changes. It is deleted by the first call after the index has changed.
    """
    with suppress(OSError):  # A sandbox cannot write the folder.
        info = index.stat()
        copy = folder / _name(info)
        if copy.exists():
            return copy
        for other in folder.glob("index *"):
            if not other.name.startswith(copy.name):
                other.unlink(missing_ok=True)
        content = index.read_bytes()
        if _is_worth_copying(content, int(info.st_mtime)):
            return _write(copy, worktree, content, info.st_mtime_ns)
    return None


def is_current(copy: Path, index: Path) -> bool:
    """Ask this after git has used the copy. If the index has changed, git's answer may be wrong."""
    with suppress(OSError):
        return copy.exists() and copy.name == _name(index.stat())
    return False


def _name(index: os.stat_result) -> str:
    return f"index {files.stamp(index)}"


def _is_worth_copying(content: bytes, second: int) -> bool:
    # An entry has its file's ctime and its mtime. The seconds of each take four bytes.
    as_new_as_index = content.count((second % 2**32).to_bytes(4)) // 2
    is_second_over = time.time() > second + 1.1  # Until then, a copy would be no quicker.
    return as_new_as_index >= _MANY_FILES and is_second_over


def _write(copy: Path, worktree: Path, content: bytes, mtime_ns: int) -> Path | None:
    draft = copy.with_name(f"{copy.name} draft {files.random_hex()}")
    files.write(draft, content)
    try:
        os.utime(draft, ns=(mtime_ns, mtime_ns))  # By this time, git knows which files to read.
        env = {"GIT_INDEX_FILE": str(draft)}
        refresh = git(worktree, *_REFRESH.split(), env=env, config=STRICT_CONFIG, check=False)
        return draft.rename(copy) if refresh.ok else None
    finally:
        draft.unlink(missing_ok=True)
