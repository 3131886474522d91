"""Taking files out of a worktree that its agent may still be writing to.

No check can prove that a file will not be written between the check and a deletion. So each file
is first renamed into the home's `scratch/`, and deleted there only if it is still as it was saved.
"""

import os
import stat
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from agenthome.util import files, trash

_Stamp = tuple[int, int, int]


@dataclass(frozen=True)
class Aside:
    worktree: Path
    folder: Path
    before: dict[str, _Stamp]
    """Each file as it was before the archive was last found to be complete."""


def begin(worktree: Path, folder: Path, dropped: Iterable[str]) -> Aside:
    skipped = {".git", *dropped}
    found = files.walk(worktree, lambda path, info: path in skipped)
    return Aside(worktree, folder, {path: _stamp(info) for path, info in found})


def take(aside: Aside, paths: Iterable[str]) -> None:
    """Move these paths, or the file or link that stands where a folder above one should be."""
    batch = aside.folder / files.token(3)
    for path in (Path(name) for name in sorted(paths)):
        folders = reversed(path.parents[:-1])
        path = next((f for f in folders if not files.is_real_folder(aside.worktree / f)), path)
        if os.path.lexists(aside.worktree / path):
            (batch / path).parent.mkdir(parents=True, exist_ok=True)
            for folder in filter(
                files.is_real_folder, (aside.worktree / path.parent, aside.worktree / path)
            ):
                if not os.access(folder, os.W_OK):  # A rename writes to both.
                    folder.chmod(folder.stat().st_mode | stat.S_IWUSR)
            (aside.worktree / path).rename(batch / path)
            files.remove_if_empty(*(aside.worktree / folder for folder in path.parents[:-1]))


def finish(aside: Aside, store: Path, dropped: Collection[str]) -> list[Path]:
    """Delete what the archive has. Returns the files that were written since, which stay."""
    late = []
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
                late.append(batch / path)
    if aside.folder.exists():
        inside = [aside.folder / path for path, _ in files.walk(aside.folder)]
        files.remove_if_empty(*reversed(inside), aside.folder)
    return late


def _stamp(info: os.stat_result) -> _Stamp:
    """A rename changes none of these."""
    return info.st_ino, info.st_size, info.st_mtime_ns
