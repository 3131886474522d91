"""File helpers. Writes are atomic: a kill or a full disk leaves the old file or the new one."""

import os
import stat
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from agenthome.util import commands, parallel

TEMPORARY_PREFIX = ".agenthome-tmp-"
RECENT = " recent"
_COARSEST_CLOCK_SECONDS = 2
_MAX_ARGUMENTS = 500

Skip = Callable[[str, os.stat_result], bool]


def random_hex(size: int = 6) -> str:
    return os.urandom(size).hex()


@contextmanager
def atomic_write(path: Path, mode: int = 0o666, *, durable: bool = False) -> Iterator[BinaryIO]:
    """Write a temporary file next to `path`, then rename it to `path`.

    With `durable`, the file is also synced to disk, so that it survives a power cut.
    """
    with _replacing(path) as temporary:
        descriptor = os.open(temporary, os.O_RDWR | os.O_CREAT | os.O_EXCL, mode)
        with open(descriptor, "w+b") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(descriptor)
    if durable:
        flush(path.parent)


def flush(path: Path) -> None:
    """Make a file's content, or a folder's names, survive a power cut. Anything else is skipped."""
    if os.path.isdir(path) or (os.path.isfile(path) and not path.is_symlink()):
        try:
            descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        except (FileNotFoundError, PermissionError):
            return
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write(path: Path, content: str | bytes, mode: int = 0o666, *, durable: bool = False) -> None:
    with atomic_write(path, mode, durable=durable) as file:
        file.write(as_bytes(content))


def as_bytes(content: str | bytes) -> bytes:
    return content.encode(errors="surrogateescape") if isinstance(content, str) else content


def link(path: Path, target: str | Path) -> None:
    with _replacing(path) as temporary:
        temporary.symlink_to(target)


def link_or_copy(source: Path, path: Path) -> None:
    """Give a file a second name, which takes no space. Where that cannot be done, copy it."""
    import shutil

    if not source.is_symlink():
        with suppress(OSError):
            os.link(source, path)
            return
    with _replacing(path) as temporary:
        shutil.copy2(source, temporary, follow_symlinks=False)
        flush(temporary)


def read(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return None


def link_target(path: Path) -> str | None:
    return os.readlink(path) if path.is_symlink() else None


def remove_if_empty(*folders: Path) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()


def holds_only_folders(root: Path) -> bool:
    return is_real_folder(root) and all(stat.S_ISDIR(info.st_mode) for _, info in walk(root))


def remove_empty_folders(root: Path) -> None:
    """Remove a tree that has no files. A file watcher may recreate one after it is deleted."""
    if holds_only_folders(root):
        prune_empty_folders(root)


def prune_empty_folders(root: Path) -> None:
    """Remove each folder from `root` down that has no file below it."""
    inside = [root / path for path, _ in walk(root)] if root.exists() else []
    remove_if_empty(*reversed(inside), root)


def stamp(info: os.stat_result) -> str:
    """A string that changes when the file does."""
    return f"{info.st_ino} {info.st_size} {info.st_mtime_ns} {info.st_ctime_ns}"


def stamp_to_keep(info: os.stat_result) -> str:
    """A file that has just changed can change again and keep its times, so it is read once more."""
    is_recent = time.time() - info.st_ctime < _COARSEST_CLOCK_SECONDS
    return stamp(info) + RECENT if is_recent else stamp(info)


def next_tick(folder: Path) -> int:
    """Wait for the filesystem's clock to advance, and return the new time.

    That time is later than the ctime of every file written so far.
    """
    start = _filesystem_time(folder)
    while (now := _filesystem_time(folder)) == start:
        time.sleep(0.001)
    return now


def is_untouched(marker: Path, *folders: Path) -> bool:
    """Whether nothing in the folders has changed since the marker's modification time."""

    # Any change to a file updates its ctime, and `find` is the fastest way to check those.
    def finds_nothing(arguments: list[str | Path]) -> bool:
        touched = commands.run(["find", *arguments, "-cnewer", marker])
        return touched.ok and not touched.raw

    inside: list[str | Path] = [path for folder in folders for path in folder.glob("*")]
    cores = os.cpu_count() or 1
    if not cores <= len(inside) <= _MAX_ARGUMENTS:
        return finds_nothing([*folders])
    shares = [inside[core::cores] for core in range(cores)]
    shares.append([*folders, "-prune"])  # The folders themselves.
    return all(parallel.each(finds_nothing, shares))


def walk(root: Path, skip: Skip = lambda path, info: False) -> Iterator[tuple[str, os.stat_result]]:
    """Everything below `root`, each folder before its contents. Links are never followed."""
    pending = [""]
    while pending:
        prefix = pending.pop()
        for name, info in _listing(os.path.join(root, prefix)):
            if not skip(path := prefix + name, info):
                yield path, info
                if stat.S_ISDIR(info.st_mode):
                    pending.append(path + "/")


def is_plain_path(path: str) -> bool:
    """Whether a relative path from elsewhere stays below its folder, and out of any `.git`."""
    return "\0" not in path and not {"", ".", "..", ".git"}.intersection(path.lower().split("/"))


def self_and_parents(path: str) -> Iterator[str]:
    """A relative path, then each folder above it: `a/b/c`, `a/b` and `a`."""
    while path:
        yield path
        path = os.path.dirname(path)


def parent_folders(paths: Iterable[str]) -> set[str]:
    """Every folder above any of these relative paths."""
    nearest = set(map(os.path.dirname, paths))
    return {above for folder in nearest for above in self_and_parents(folder)}


def remove_temporary_files(root: Path) -> None:
    """Remove the temporary files of writes that were killed."""
    for path, info in list(walk(root)):
        if os.path.basename(path).startswith(TEMPORARY_PREFIX) and not stat.S_ISDIR(info.st_mode):
            (root / path).unlink()


def is_real_folder(path: Path) -> bool:
    return os.path.isdir(path) and not path.is_symlink()


def info_below(root: Path, path: str) -> os.stat_result | None:
    """What is at a relative path. None if nothing is, or if the way there leads through a link."""
    if all(is_real_folder(root / folder) for folder in self_and_parents(os.path.dirname(path))):
        with suppress(FileNotFoundError):
            return os.lstat(root / path)
    return None


def _filesystem_time(folder: Path) -> int:
    marker = folder / f"{TEMPORARY_PREFIX}{random_hex()}"
    marker.touch()
    try:
        return marker.stat().st_ctime_ns
    finally:
        marker.unlink()


def _listing(folder: str) -> list[tuple[str, os.stat_result]]:
    """Uses a descriptor, so that the kernel does not resolve the full path for each entry."""
    descriptor, entries = os.open(folder, os.O_RDONLY | os.O_DIRECTORY), []
    try:
        for name in sorted(os.listdir(descriptor)):
            try:
                entries.append((name, os.lstat(name, dir_fd=descriptor)))
            except FileNotFoundError:
                continue
    finally:
        os.close(descriptor)
    return entries


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(TEMPORARY_PREFIX + random_hex())
    try:
        yield temporary
        temporary.replace(path)
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise
