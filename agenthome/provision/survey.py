"""Deciding what in a folder must be saved. The answer is everything, with two exceptions.

A tracked file is left to git only if git finds it unchanged *and* nothing has touched it since the
checkout. No index flag, filter or setting can then hide an edit. And known caches are dropped.
"""

import hashlib
import os
import re
import stat
import struct
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from agenthome.git import status
from agenthome.git.runner import git
from agenthome.store import files, patterns, trash

Entry = tuple[str, os.stat_result]

_KINDS = {stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK, stat.S_IFIFO}  # Sockets hold nothing.
_FACTS = struct.Struct("QQQdq")
_SHARED_INDEX = re.compile(r"sharedindex\.[0-9a-f]{40,64}$")
_VIRTUALENV = {
    "pyvenv.cfg",
    "bin",
    "lib",
    "lib64",
    "include",
    "share",
    ".gitignore",
    ".lock",
    "CACHEDIR.TAG",
}
_CACHE_SIGNATURE = b"Signature: 8a477f597d28d172789f06886806bc55"


@dataclass(frozen=True)
class Survey:
    root: Path
    entries: list[Entry] = field(default_factory=list)
    pristine: list[str] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)
    digest: str = ""


def take(
    root: Path,
    *,
    leave_out: Collection[str] = (),
    droppable: Callable[[str, os.stat_result], bool] | None = None,
    is_pristine: Callable[[str, os.stat_result], bool] = lambda path, info: False,
) -> Survey:
    """`leave_out` names what is dealt with elsewhere. The digest covers all but that and caches."""
    entries, pristine, dropped, digest = [], [], [], hashlib.sha256()

    def skip(path: str, info: os.stat_result) -> bool:
        is_left_out = path in leave_out or path.startswith(trash.ASIDE)
        if is_left_out or stat.S_IFMT(info.st_mode) not in _KINDS:
            return True
        if droppable and droppable(path, info):
            dropped.append(path)
            return True
        return False

    for path, info in files.walk(root, skip):
        is_folder = stat.S_ISDIR(info.st_mode)
        digest.update(path.encode(errors="surrogateescape"))
        # Git touches a split index's shared part whenever it reads it. Its name is its content.
        if is_folder or ("sharedindex." in path and _SHARED_INDEX.search(path)):
            digest.update(_FACTS.pack(info.st_mode, 0, 0, 0, 0))
        else:
            facts = info.st_mode, info.st_ino, info.st_size, info.st_mtime, info.st_ctime_ns
            digest.update(_FACTS.pack(*facts))
        if not is_folder and is_pristine(path, info):
            pristine.append(path)
        else:
            entries.append((path, info))
    return Survey(root, entries, pristine, dropped, digest.hexdigest())


def digest(root: Path, leave_out: Collection[str]) -> str:
    """Changes if anything in the folder does."""
    return take(root, leave_out=leave_out, is_pristine=lambda path, info: True).digest


def of_worktree(worktree: Path, checked_out: int, disposable: Collection[str]) -> Survey:
    clean = status.unchanged(worktree)
    # Under other attributes, git would not write the same bytes again.
    for file in (worktree / path for path in clean if path.endswith(".gitattributes")):
        if os.path.lexists(file) and file.lstat().st_ctime_ns >= checked_out:
            checked_out = 0
    return take(
        worktree,
        leave_out={".git"},
        droppable=caches(worktree, clean, disposable),
        is_pristine=lambda path, info: info.st_ctime_ns < checked_out and clean.get(path, False),
    )


def caches(
    root: Path, tracked: Collection[str] = (), disposable: Collection[str] = ()
) -> Callable[[str, os.stat_result], bool]:
    """A test for what may be dropped. Nothing that is tracked, here or in a nested repo, may."""

    @cache
    def tracked_folders() -> set[str]:
        return {above for folder in {os.path.dirname(p) for p in tracked} for above in _up(folder)}

    def droppable(path: str, info: os.stat_result) -> bool:
        is_folder = stat.S_ISDIR(info.st_mode)
        if path in tracked or not (
            (is_folder and _is_cache(root / path))
            or (disposable and patterns.first_match(disposable, path, folder=is_folder))
        ):
            return False
        return path not in tracked_folders() and not _belongs_to_nested_repo(root, path)

    return droppable


def _is_cache(folder: Path) -> bool:
    if os.path.isfile(folder / "pyvenv.cfg"):
        # `python -m venv .` makes one of any folder, and `pip install -e` clones into `src`.
        is_nothing_else = "env" in folder.name or set(os.listdir(folder)) <= _VIRTUALENV
        return is_nothing_else and not any(folder.glob("src/*/.git"))
    tag = folder / "CACHEDIR.TAG"
    return (
        folder.name == "node_modules"
        or (folder.name == "site-packages" and os.path.isfile(folder / "../../../pyvenv.cfg"))
        or (os.path.isfile(tag) and tag.read_bytes().startswith(_CACHE_SIGNATURE))
    )


def _belongs_to_nested_repo(root: Path, path: str) -> bool:
    repo = next((above for above in _up(path) if os.path.lexists(root / above / ".git")), None)
    if repo is None:
        return False
    if repo == path or ".git" in path.split("/"):
        return True
    listed = git(root / repo, "--literal-pathspecs", "ls-files", "--", root / path, check=False)
    return bool(listed.status or listed.raw)


def _up(path: str) -> Iterator[str]:
    while path:
        yield path
        path = os.path.dirname(path)
