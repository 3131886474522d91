"""The verdict on one path. Nothing here touches the disk or git."""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass

import msgspec

from agenthome.config import load, schema
from agenthome.errors import invalid_file, some
from agenthome.state.agents import Record
from agenthome.util import path_patterns

FILE = "agent-lease.json"


class LeaseFile(schema.Table, frozen=True):
    repo_root: str = "."
    allowed_write: tuple[str, ...] | None = None
    forbidden: tuple[str, ...] = ()
    max_untracked: int | None = None


class _GuessedLeaseFile(LeaseFile, frozen=True):
    """One that was read as Windows-1252, so that only its ASCII characters are certain."""


@dataclass(frozen=True)
class Lease:
    file: LeaseFile | None = None
    narrowed: tuple[tuple[str, ...], ...] = ()
    """The profile's, the agent's and the task's own lists. A path must be on each."""
    ignore_case: bool = False

    @property
    def binds(self) -> bool:
        return bool(self.file or self.narrowed)

    @property
    def has_forbidden_paths(self) -> bool:
        """Only those apply to files that git ignores."""
        return bool(self.file and self.file.forbidden)

    def forbids(self, path: str) -> str | None:
        inner = self._inner(path)
        if self.file is None or inner is None:
            return None
        # As a folder, so that `node_modules/` also catches a link of that name.
        if pattern := self._match(self.file.forbidden, inner, folder=True):
            return f"forbidden by '{pattern}'"
        for pattern in self.file.forbidden if isinstance(self.file, _GuessedLeaseFile) else ():
            if self._match([_in_any_code_page(pattern)], inner, folder=True):
                return f"perhaps forbidden by '{pattern}': save {FILE} as UTF-8 to be sure"
        return None

    def objection(self, path: str, *, folder: bool = False) -> str | None:
        """Why a path, given from the top of the worktree, may not be written."""
        inner = self._inner(path)
        allowed = self.file.allowed_write if self.file else None
        if inner is None:
            return f"outside the lease's repo_root, '{self._root}'"
        if reason := self.forbids(path):
            return reason
        if allowed is not None and not self._match(allowed, inner, folder):
            return f"outside allowed_write ({some(allowed) or 'nothing'})"
        for own in self.narrowed:
            # People write these from the top or from repo_root; both stay within the file's lease.
            if not any(self._match(own, form, folder) for form in (path, inner)):
                return f"outside this agent's own lease ({some(own) or 'nothing'})"
        lists = [allowed or (), *self.narrowed]
        if self.binds and self._fold(path) == FILE and not any(FILE in named for named in lists):
            return "the lease itself, which no pattern but its own name allows"
        return None

    @property
    def _root(self) -> str:
        return self.file.repo_root if self.file else "."

    def _inner(self, path: str) -> str | None:
        if self._root == ".":
            return path
        is_inside = self._fold(f"{path}/").startswith(self._fold(f"{self._root}/"))
        return path[len(self._root) + 1 :] if is_inside else None

    def _match(self, listed: Iterable[str], path: str, folder: bool) -> str | None:
        return path_patterns.first_match(listed, path, folder=folder, ignore_case=self.ignore_case)

    def _fold(self, path: str) -> str:
        return path.lower() if self.ignore_case else path


def parse(raw: bytes, where: str) -> LeaseFile:
    text = load.decode(raw, where)
    shape = _GuessedLeaseFile if isinstance(text, load.GuessedText) else LeaseFile
    data = load.parse(text, ".json", where)
    file = schema.convert(data, shape, where)
    # Left out, these allow anything. A null is more likely a script's mistake than that wish.
    for key, kind in (("allowed_write", "a list"), ("max_untracked", "a whole number")):
        if data.get(key, ()) is None:
            raise invalid_file(where, f"'{key}' must be {kind}, not null")
    root = posixpath.normpath(file.repo_root.strip().replace("\\", "/"))
    if root.startswith("/") or root.split("/")[0] == "..":
        raise invalid_file(where, "'repo_root' must be '.' or a folder below it")
    if (file.max_untracked or 0) < 0:
        raise invalid_file(where, "'max_untracked' must be 0 or more")
    allowed = file.allowed_write
    return msgspec.structs.replace(
        file,
        repo_root=root,
        allowed_write=None if allowed is None else path_patterns.clean(allowed, where),
        forbidden=path_patterns.clean(file.forbidden, where),
    )


def narrowing(record: Record) -> tuple[tuple[str, ...], ...]:
    lists = (record.profile_allow, record.allow, record.task_allow)
    return tuple(listed for listed in lists if listed is not None)


def _in_any_code_page(pattern: str) -> str:
    """Widen each name from its first non-ASCII character on, to cover what it may have meant."""
    return re.sub(r"[^ -~][^/]*", "[! -~]*", pattern)
