"""What is known about one toolchain in one folder of a project."""

import fnmatch
import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from agenthome.config import load
from agenthome.errors import InputError, invalid_file


@dataclass(frozen=True)
class Folder:
    """A folder of a checkout or a commit. Only tracked files count: a worktree has no others."""

    path: Path
    tracked: frozenset[str]
    read: Callable[[Path], str]
    is_strict: bool
    """Whether a broken file is an error. Otherwise it reads as an empty one."""

    def has(self, name: str) -> bool:
        return name in self.tracked

    def matching(self, *patterns: str) -> list[str]:
        """The tracked files that match. Here `*` also matches a slash."""
        rule = re.compile("|".join(map(fnmatch.translate, patterns)))
        return sorted(filter(rule.match, self.tracked))

    def below(self, name: str) -> "Folder":
        start = f"{name}/"
        inside = (path.removeprefix(start) for path in self.tracked if path.startswith(start))
        return replace(self, path=self.path / name, tracked=frozenset(inside))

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
        """Empty if the file is absent, or is not text."""
        with suppress(InputError):
            return self.read(self.path / name) if self.has(name) else ""
        return ""

    def data(self, name: str) -> dict[str, Any]:
        try:
            return self._parse(self.path / name) if self.has(name) else {}
        except InputError:
            if self.is_strict:
                raise
            return {}

    def _parse(self, path: Path) -> dict[str, Any]:
        text = self.read(path)
        if path.suffix == ".json":
            # npm accepts a key that is given twice, and people write comments that way.
            with suppress(ValueError, RecursionError):
                text = json.dumps(json.loads(text))
        data = load.parse(text, path.suffix, path)
        if not isinstance(data, dict | None):
            raise invalid_file(path, "must hold a table of keys")
        return data or {}


@dataclass(frozen=True)
class Toolchain:
    name: str
    program: str
    evidence: str
    """The file that shows that the project uses it."""
    setup: str
    """Empty if there is nothing to install."""
    inputs: tuple[str, ...]
    check: str | None
    """None if the project's files name no test command."""
    has_tests: bool
    """Whether there is a check, and the project shows tests for it to run."""
    allow: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def table_at(data: Any, *keys: str) -> dict[str, Any]:
    """The table under these keys. Empty if there is none, or something else is there."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}
