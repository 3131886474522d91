"""What is known about one toolchain in one folder of a project."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from agenthome.config import load
from agenthome.errors import invalid_file


@dataclass(frozen=True)
class Folder:
    """A folder of the main checkout. Only tracked files count, since a worktree has no others."""

    path: Path
    tracked: frozenset[str]

    def has(self, name: str) -> bool:
        return name in self.tracked and (self.path / name).is_file()

    def matching(self, *patterns: str) -> list[str]:
        """The tracked files that match. Here `*` also matches a slash."""
        names = (name for name in self.tracked if any(fnmatchcase(name, p) for p in patterns))
        return sorted(filter(self.has, names))

    def members(self, patterns: object, manifest: str) -> list[str]:
        """The manifests of a workspace's members. Others may be test data, and not even valid."""
        folders = patterns if isinstance(patterns, list) else ()
        wanted = [f"{str(folder).removeprefix('./').rstrip('/')}/{manifest}" for folder in folders]
        return [
            name
            for pattern in wanted
            for name in self.matching(pattern)
            if "**" in pattern or name.count("/") == pattern.count("/")
        ]

    def note_unless_tracked(self, lock_file: str) -> tuple[str, ...]:
        note = (
            f"`setup` will write a {lock_file} in each worktree: commit one, or have git ignore it"
        )
        return () if self.has(lock_file) else (note,)

    def text(self, name: str) -> str:
        return load.read_text(self.path / name) if self.has(name) else ""

    def data(self, name: str) -> dict[str, Any]:
        data = load.read(self.path / name) if self.has(name) else {}
        if not isinstance(data, dict):
            raise invalid_file(self.path / name, "must hold a table of keys")
        return data


@dataclass(frozen=True)
class Toolchain:
    name: str
    program: str
    evidence: str
    """The file that shows that the project uses it."""
    setup: str
    inputs: tuple[str, ...]
    check: str | None
    """None if the project's files name no test command."""
    allow: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def table_at(data: Any, *keys: str) -> dict[str, Any]:
    """The table under these keys. Empty if there is none, or something else is there."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}
