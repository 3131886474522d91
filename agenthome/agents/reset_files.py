"""Taking files out of a worktree that its agent may still be writing to.

No check can prove that a file will not be written between the check and a deletion. So each file
is first renamed into the home's `scratch/`, and deleted there only if it is still as it was saved.
"""

import os
import stat
from collections.abc import Collection, Iterable
from pathlib import Path

from agenthome.util import files, trash
from agenthome.util.value import Value

_Stamp = tuple[int, int, int]


class Aside(Value):
    worktree: Path
    folder: Path
    before: dict[str, _Stamp]
    """Each file's stamp, taken before the last check that the archive is up to date."""


def begin(worktree: Path, folder: Path, dropped: Iterable[str]) -> Aside:
    skipped = {".git", *dropped}
    entries = files.walk(worktree, lambda path, info: path in skipped)
    return Aside(worktree, folder, {path: _stamp(info) for path, info in entries})


def move_aside(aside: Aside, paths: Iterable[str]) -> None:
    """Move these paths aside. If a path's parent is a file or a link, move that parent instead."""
    batch = aside.folder / files.random_hex(3)
    for path in (Path(name) for name in sorted(paths)):
        folders = reversed(path.parents[:-1])
        path = next((f for f in folders if not files.is_real_folder(aside.worktree / f)), path)
        source = aside.worktree / path
        if os.path.lexists(source):
            (batch / path).parent.mkdir(parents=True, exist_ok=True)
            # A rename needs write access to the parent, and to the source if that is a folder.
            for folder in filter(files.is_real_folder, (source.parent, source)):
                if not os.access(folder, os.W_OK):
                    folder.chmod(folder.stat().st_mode | stat.S_IWUSR)
            source.rename(batch / path)
            files.remove_if_empty(*(aside.worktree / folder for folder in path.parents[:-1]))


def finish(aside: Aside, store: Path, dropped: Collection[str]) -> list[Path]:
    """Delete the caches and the files that are archived. Keep and return those written since."""
    written_since = []
    for batch in sorted(aside.folder.glob("*")):
        for path in dropped:
            if (batch / path).parent.resolve().is_relative_to(batch):
                trash.discard(store, batch / path)
        for path, info in files.walk(batch):
            if stat.S_ISDIR(info.st_mode):
                (batch / path).chmod(0o700)
            elif aside.before.get(path) == _stamp(info):
                (batch / path).unlink()
            else:
                written_since.append(batch / path)
    if aside.folder.exists():
        inside = [aside.folder / path for path, _ in files.walk(aside.folder)]
        files.remove_if_empty(*reversed(inside), aside.folder)
    return written_since


def _stamp(info: os.stat_result) -> _Stamp:
    """Inode, size and mtime: these show a write, and a rename changes none of them."""
    return info.st_ino, info.st_size, info.st_mtime_ns
