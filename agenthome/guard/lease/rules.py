"""`Lease`: the paths that it allows, and reading it from a commit."""

import posixpath
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from agenthome.errors import invalid_file, short_list
from agenthome.git import objects
from agenthome.project.config import load, schema
from agenthome.project.store.records import Record
from agenthome.util import path_patterns
from agenthome.util.text import code
from agenthome.util.value import Value

if TYPE_CHECKING:
    from agenthome.project.agent import Agent

FILE = "agent-lease.json"


class LeaseFile(schema.StrictTable, frozen=True):
    repo_root: str = "."
    allowed_write: tuple[str, ...] | None = None
    forbidden: tuple[str, ...] = ()
    max_untracked: int | None = None


class _GuessedLeaseFile(LeaseFile, frozen=True):
    """A lease file whose encoding was guessed as Windows-1252. Only its ASCII text is reliable."""


class Lease(Value):
    file: LeaseFile | None = None
    narrowed: tuple[tuple[str, ...], ...] = ()
    """The allowed paths of the profile, the agent and the task. A path must match every list."""
    ignore_case: bool = False

    @property
    def has_rules(self) -> bool:
        return bool(self.file or self.narrowed)

    @property
    def has_forbidden_paths(self) -> bool:
        """Forbidden paths are the only rule that applies to files that git ignores."""
        return bool(self.file and self.file.forbidden)

    def why_forbidden(self, path: str) -> str | None:
        relative = self._relative_to_root(path)
        if self.file is None or relative is None:
            return None
        # Match it as a folder, so that `node_modules/` also catches a link with that name.
        if pattern := self._match(self.file.forbidden, relative, folder=True):
            return f"forbidden by '{pattern}'"
        for pattern in self.file.forbidden if isinstance(self.file, _GuessedLeaseFile) else ():
            if self._match([_in_any_code_page(pattern)], relative, folder=True):
                return f"perhaps forbidden by '{pattern}': save {FILE} as UTF-8 to be sure"
        return None

    def why_not_writable(self, path: str, *, folder: bool = False) -> str | None:
        """Why a path (relative to the worktree) may not be written, or None if it may."""
        relative = self._relative_to_root(path)
        allowed = self.file.allowed_write if self.file else None
        if relative is None:
            return f"outside the lease's repo_root, '{self._root}'"
        if reason := self.why_forbidden(path):
            return reason
        if allowed is not None and not self._match(allowed, relative, folder):
            return f"outside allowed_write ({short_list(allowed) or 'nothing'})"
        for own in self.narrowed:
            # People write these relative to either the worktree or repo_root. Accepting both is
            # safe, because the path has already passed the lease file's rules.
            if not any(self._match(own, form, folder) for form in (path, relative)):
                return f"outside this agent's own lease ({short_list(own) or 'nothing'})"
        lists = [allowed or (), *self.narrowed]
        is_lease_file = self._fold_case(path) == FILE
        if self.has_rules and is_lease_file and not any(FILE in patterns for patterns in lists):
            return "the lease itself, which may change only if it is allowed by its exact name"
        return None

    @property
    def _root(self) -> str:
        return self.file.repo_root if self.file else "."

    def _relative_to_root(self, path: str) -> str | None:
        if self._root == ".":
            return path
        is_inside = self._fold_case(f"{path}/").startswith(self._fold_case(f"{self._root}/"))
        return path[len(self._root) + 1 :] if is_inside else None

    def _match(self, patterns: Iterable[str], path: str, folder: bool) -> str | None:
        return path_patterns.first_match(
            patterns, path, folder=folder, ignore_case=self.ignore_case
        )

    def _fold_case(self, path: str) -> str:
        return path.lower() if self.ignore_case else path


def for_agent(agent: "Agent", main: str | None = None) -> Lease:
    """The lease on the main branch, narrowed by the agent's own path lists.

    The copy in the agent's worktree is never read, since the agent could have edited it.
    """
    if not agent.has_worktree:
        return Lease()
    context = agent.context
    file = read(context.repo, main or context.main_tip(), context.main_branch)
    return Lease(file, agent_allow_lists(agent.record), context.ignores_case)


def read(repo: Path, commit: str, label: str) -> LeaseFile | None:
    """The lease file in a commit. `label` is what an error calls that commit."""
    where = f"{FILE} on {label}"
    entry = objects.entry(repo, commit, FILE)
    if entry is None:
        return None
    if not entry.mode.startswith("100"):
        raise invalid_file(where, "is not a plain file", "Commit the lease as a regular file.")
    return parse(objects.content(repo, entry.id), where)


def parse(raw: bytes, where: str) -> LeaseFile:
    text = load.decode(raw, where)
    file_type = _GuessedLeaseFile if isinstance(text, load.GuessedText) else LeaseFile
    data = load.parse(text, ".json", where)
    file = schema.convert(data, file_type, where)
    # Omitting these keys allows anything. A null is probably a script's mistake, so reject it.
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


def agent_allow_lists(record: Record) -> tuple[tuple[str, ...], ...]:
    lists = (record.profile_allow, record.allow, record.task_allow)
    return tuple(patterns for patterns in lists if patterns is not None)


def describe(lease: Lease) -> str:
    """A lease in Markdown, for an agent's instructions and its task."""
    if not lease.has_rules:
        return "No lease limits which files you change. Keep to what your task needs."
    file, lines = lease.file, []
    allowed = [] if file is None or file.allowed_write is None else [file.allowed_write]
    allow_lists = [*allowed, *lease.narrowed]
    if file and file.repo_root != ".":
        lines.append(f"Work only inside {code(file.repo_root)}; the paths here start from there.")
    if () in allow_lists:
        lines.append("You may change nothing in the repo.")
    else:
        for index, paths in enumerate(allow_lists):
            opening = "Of those, only" if index else "You may change only"
            lines.append(f"{opening}: {_format_paths(paths)}.")
    if file and file.forbidden:
        lines.append(f"Never write, even if git ignores it: {_format_paths(file.forbidden)}.")
    if file and file.max_untracked is not None:
        lines.append(f"Untracked files allowed when you hand over: {file.max_untracked}.")
    lines.append(
        f"`agenthome lease check` checks your changes against `{FILE}` on the main branch. "
        "If you need a path outside your lease, stop and report it. Never widen your own lease."
    )
    return "\n".join(f"- {line}" for line in lines)


def _format_paths(paths: Iterable[str]) -> str:
    return ", ".join(map(code, paths))


def _in_any_code_page(pattern: str) -> str:
    """Widen a pattern to cover what it may have meant in another code page.

    In each name, everything from the first non-ASCII character on becomes a wildcard.
    """
    return re.sub(r"[^ -~][^/]*", "[! -~]*", pattern)
