"""Listing a blueprint's files. Only listed files are read, so none outside it can be reached."""

import os
import posixpath
import stat
from pathlib import Path

from agenthome.errors import invalid_file
from agenthome.util.value import Value

MAX_FILES = 10_000
MAX_BYTES = 100 << 20

# Created by tools such as file managers and archivers, and not part of the blueprint.
_SKIPPED_NAMES = {".git", ".DS_Store", "__MACOSX", "Thumbs.db", "__pycache__"}


class Tree(Value):
    root: Path
    files: dict[str, Path]

    def resolve(self, folder: str, path: str, where: Path) -> str:
        """Check that `path`, relative to `folder`, exists inside the blueprint.

        Returns it relative to the blueprint's root. Errors name `where`, the file that gave it.
        """
        joined = posixpath.normpath(posixpath.join(folder, path.replace("\\", "/")))
        if joined.startswith("/") or joined.split("/")[0] == "..":
            raise invalid_file(where, f"'{path}' leaves the blueprint", "Move it inside.")
        if joined not in self.files and not self.files_under(joined, ""):
            raise invalid_file(where, f"'{path}' does not exist", "Add it, or fix the path.")
        return joined

    def files_under(self, folder: str, destination: str) -> dict[str, Path]:
        """The files below `folder`, with that part of each name replaced by `destination`."""
        prefix = f"{folder}/"
        return {
            destination + name.removeprefix(prefix): file
            for name, file in self.files.items()
            if name.startswith(prefix)
        }


def scan(root: Path) -> Tree:
    files: dict[str, Path] = {}
    entries = size = 0
    pending: list[tuple[Path, tuple[Path, ...]]] = [(root, (root,))]
    while pending:
        folder, ancestors = pending.pop()
        for path in sorted(p for p in folder.iterdir() if p.name not in _SKIPPED_NAMES):
            real = _real_path(path, root, ancestors)
            info = real.stat()
            if stat.S_ISDIR(info.st_mode):
                pending.append((path, (*ancestors, real)))
            elif stat.S_ISREG(info.st_mode):
                files[path.relative_to(root).as_posix()] = real
                size += info.st_size
            else:
                raise invalid_file(path, "is neither a file nor a folder", "Remove it.")
            entries += 1
            if len(files) > MAX_FILES or entries > 3 * MAX_FILES or size > MAX_BYTES:
                problem = "holds more than 10,000 files or 100 MiB"
                raise invalid_file(root, problem, "Make it smaller.")
    return Tree(root, files)


def _real_path(path: Path, root: Path, ancestors: tuple[Path, ...]) -> Path:
    if not path.is_symlink():
        return ancestors[-1] / path.name
    real = Path(os.path.realpath(path))
    if not real.is_relative_to(root):
        raise invalid_file(path, "is a link that leaves the blueprint", "Replace it with a copy.")
    if real in ancestors or not real.exists():
        raise invalid_file(path, "is a link that is broken, or leads in a circle", "Remove it.")
    return real
