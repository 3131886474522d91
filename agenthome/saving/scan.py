"""Deciding what in a folder must be saved. The answer is everything, with two exceptions.

1. A pristine file is not saved, since git can check it out again. A tracked file is pristine only
   if git finds it unchanged *and* nothing has touched it since the checkout. That way no index
   flag, filter or setting can hide an edit.
2. Caches are dropped. The `caches` module decides which paths those are.
"""

import hashlib
import os
import re
import stat
import struct
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

from agenthome.errors import RefusedError
from agenthome.git import status
from agenthome.project.agent import Agent
from agenthome.saving.caches import Caches
from agenthome.util import files, trash
from agenthome.util.value import Value

# Sockets are left out, since they hold no data.
_SAVED_FILE_TYPES = {stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK, stat.S_IFIFO}
_STAT_FIELDS = struct.Struct("QQQdq")
_SHARED_INDEX = re.compile(r"sharedindex\.[0-9a-f]{40,64}$")
# The system's limit, minus room for the temporary name that a restore writes each file under.
_LONGEST_PATH = os.pathconf("/", "PC_PATH_MAX") - 32


class Scan(Value):
    root: Path
    entries: list[tuple[str, os.stat_result]] = []
    pristine: list[str] = []
    dropped: list[str] = []
    digest: str = ""
    work_in_caches: tuple[str, ...] = ()


def scan_folder(
    root: Path,
    *,
    leave_out: Collection[str] = (),
    caches: Caches | None = None,
    is_pristine: Callable[[str, os.stat_result], bool] = lambda path, info: False,
) -> Scan:
    """Scan a folder, skipping `leave_out` and caches. The digest covers everything else."""
    entries, pristine, dropped, digest = [], [], [], hashlib.sha256()

    def skip(path: str, info: os.stat_result) -> bool:
        is_left_out = path in leave_out or path.startswith(trash.TRASH_PREFIX)
        if is_left_out or stat.S_IFMT(info.st_mode) not in _SAVED_FILE_TYPES:
            return True
        if caches and caches.can_drop(path, info):
            dropped.append(path)
            return True
        return False

    for path, info in files.walk(root, skip):
        is_folder = stat.S_ISDIR(info.st_mode)
        digest.update(path.encode(errors="surrogateescape"))
        # Git touches a split index's shared file whenever it reads it, so ignore that file's times.
        # Its name is a hash of its content, so a real change still shows.
        if is_folder or ("sharedindex." in path and _SHARED_INDEX.search(path)):
            digest.update(_STAT_FIELDS.pack(info.st_mode, 0, 0, 0, 0))
        else:
            fields = info.st_mode, info.st_ino, info.st_size, info.st_mtime, info.st_ctime_ns
            digest.update(_STAT_FIELDS.pack(*fields))
        if not is_folder and is_pristine(path, info):
            pristine.append(path)
        else:
            _refuse_unless_savable(root, path, info)
            entries.append((path, info))
    work = tuple(sorted(caches.work)) if caches else ()
    return Scan(root, entries, pristine, dropped, digest.hexdigest(), work)


def digest(root: Path, leave_out: Collection[str]) -> str:
    """A digest that changes if anything in the folder does."""
    return scan_folder(root, leave_out=leave_out, is_pristine=lambda path, info: True).digest


def scan_worktree(agent: Agent) -> Scan:
    from concurrent import futures

    root, checked_out = agent.worktree, agent.record.checked_out
    checked = status.tracked(root)
    # If a .gitattributes has changed since the checkout, git may not write the same bytes again.
    # Then no file counts as pristine.
    for file in (root / path for path in checked if path.endswith(".gitattributes")):
        if os.path.lexists(file) and file.lstat().st_ctime_ns >= checked_out:
            checked_out = 0

    def is_untouched(path: str, info: os.stat_result) -> bool:
        return info.st_ctime_ns < checked_out and checked.get(path, False)

    # Git compares the files with the index while this process walks them.
    with futures.ThreadPoolExecutor(1) as pool:
        comparing = pool.submit(status.changed_since_staged, root)
        caches = Caches(root, checked, agent.context.settings.disposable)
        scanned = scan_folder(root, leave_out={".git"}, caches=caches, is_pristine=is_untouched)
    # An untouched file is saved too if the index has another version of it.
    changed = comparing.result()
    for path in (path for path in scanned.pristine if path in changed):
        with suppress(FileNotFoundError):  # The digest then shows that the scan is out of date.
            scanned.entries.append((path, os.lstat(root / path)))
            _refuse_unless_savable(root, *scanned.entries[-1])
    return scanned.replace(pristine=[path for path in scanned.pristine if path not in changed])


def _refuse_unless_savable(root: Path, path: str, info: os.stat_result) -> None:
    full = os.path.join(root, path)
    if len(full) > _LONGEST_PATH // 4 and len(os.fsencode(full)) > _LONGEST_PATH:
        raise _unsavable_error(f"{full[:200]}… is nested too deeply")
    access = os.R_OK | os.X_OK if stat.S_ISDIR(info.st_mode) else os.R_OK
    if not stat.S_ISLNK(info.st_mode) and not os.access(full, access, effective_ids=True):
        raise _unsavable_error(f"{full} cannot be read")


def _unsavable_error(why: str) -> RefusedError:
    hint = "Fix or move it. If it need not be saved, list it under `disposable` in agenthome.toml."
    return RefusedError("unreadable", f"{why}, so it cannot be saved", hint)
