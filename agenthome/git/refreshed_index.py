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
        copy = folder / f"index {files.stamp(info)}"
        if copy.exists():
            return copy
        for outdated in set(folder.glob("index *")) - {copy}:
            outdated.unlink(missing_ok=True)
        content = index.read_bytes()
        is_same = files.stamp(index.stat()) == files.stamp(info)
        if is_same and _is_worth_copying(content, int(info.st_mtime)):
            return _write(copy, worktree, content, info.st_mtime_ns)
    return None


def _is_worth_copying(content: bytes, second: int) -> bool:
    # An entry has its file's ctime and its mtime. The seconds of each take four bytes.
    as_new_as_index = content.count((second % 2**32).to_bytes(4)) // 2
    is_second_over = time.time() > second + 1.1  # Until then, a copy would be no quicker.
    return as_new_as_index >= _MANY_FILES and is_second_over


def _write(copy: Path, worktree: Path, content: bytes, mtime_ns: int) -> Path | None:
    import tempfile

    copy.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=copy.parent) as scratch:
        draft = Path(scratch, "index")
        draft.write_bytes(content)
        os.utime(draft, ns=(mtime_ns, mtime_ns))  # By this time, git knows which files to read.
        env = {"GIT_INDEX_FILE": str(draft)}
        if git(worktree, *_REFRESH.split(), env=env, config=STRICT_CONFIG, check=False).ok:
            return draft.rename(copy)
    return None
