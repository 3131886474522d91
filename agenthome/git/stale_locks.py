"""Finding the lock files that a killed git has left, and never one that a live git holds.

A lock file does not name its holder, and git need not keep it open. So a lock counts as held for as
long as any git that could have taken it is running.
"""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from agenthome.git import layout
from agenthome.util import parallel

_OF_THE_CHECKOUT = ("index", "HEAD", "ORIG_HEAD", "AUTO_MERGE", "reftable/tables.list")
_OF_THE_REPO = ("packed-refs", "reftable/tables.list")
# Pagers and editors keep these running for hours, and none of them holds a lock meanwhile.
_READERS = {
    *("blame", "cat-file", "check-attr", "check-ignore", "credential-cache--daemon", "diff"),
    *("fsmonitor--daemon", "grep", "log", "show"),
}
_OPTIONS_WITH_A_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env")
_SECONDS_FOR_OTHERS = 2


def find(checkout: Path, ref: str | None, since: int) -> list[Path]:
    """Those that a git left when it was moving this checkout and this ref, from a time on."""
    git_dir = layout.git_dir_of(checkout) or checkout
    common = layout.common_dir_of(git_dir)
    locked = {git_dir / name for name in _OF_THE_CHECKOUT}
    locked |= {common / name for name in (*_OF_THE_REPO, ref) if name}
    stamps = {lock: _stamp(lock, since) for lock in (Path(f"{path}.lock") for path in locked)}
    found = sorted(lock for lock, stamp in stamps.items() if stamp)
    if not found:
        return []
    time.sleep(0.2)  # For a program that has git built in, and so is not recognised.
    here = [checkout, git_dir]
    anywhere = [*here, common, *layout.linked_worktrees(common).values()]
    if common.name == ".git":
        anywhere.append(common.parent)

    def is_stale(lock: Path) -> bool:
        folders = here if lock.name == "index.lock" else anywhere
        is_free = parallel.wait_for(lambda: not _is_in_use(lock, folders), _SECONDS_FOR_OTHERS, 0.1)
        return is_free and _stamp(lock, since) == stamps[lock]

    return list(filter(is_stale, found))


def is_git_at_work(checkout: Path) -> bool:
    git_dir = layout.git_dir_of(checkout) or checkout
    return _is_in_use(git_dir / "index.lock", [checkout, git_dir])


def _stamp(lock: Path, since: int) -> tuple[int, int] | None:
    """Tells a lock from a later one. None if it is missing, too old, or another user's."""
    with suppress(OSError):
        info = lock.lstat()
        if info.st_mtime_ns >= since and info.st_uid == os.geteuid():
            return info.st_ino, info.st_mtime_ns
    return None


def _is_in_use(lock: Path, folders: Sequence[Path]) -> bool:
    import psutil

    real_folders, real_lock = [folder.resolve() for folder in folders], str(lock.resolve())
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):  # The process has exited, or is another user's.
            process = psutil.Process(pid)
            if any(file.path == real_lock for file in process.open_files()):
                return True
            if process.name() == "git" and _subcommand(process.cmdline()) not in _READERS:
                named = [word.removeprefix("--git-dir=") for word in process.cmdline()[1:]]
                for name in (".", process.environ().get("GIT_DIR", "."), *named):
                    path = Path(process.cwd(), name)
                    if any(map(path.is_relative_to, real_folders)):
                        return True
    return False


def _subcommand(argv: Sequence[str]) -> str | None:
    for before, word in pairwise(argv):
        if not word.startswith("-") and before not in _OPTIONS_WITH_A_VALUE:
            return word
    return None
