"""Counting the lines that a change adds and removes. No textconv or diff driver is run."""

import os
import stat
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from agenthome.git.objects import as_lines
from agenthome.git.runner import MAX_PATHSPECS, Env, git

_NUMSTAT = ("-r", "-z", "--numstat", "--find-renames")
# Git takes a file as binary if there is a NUL in this many bytes at its start.
_BINARY_PROBE = 8000


class Count(NamedTuple):
    path: str
    added: int = 0
    removed: int = 0
    is_binary: bool = False
    old_path: str | None = None
    """Set for a rename."""


def between(repo: Path, old: str, new: str, env: Env = None) -> list[Count]:
    fields = git(repo, "diff-tree", *_NUMSTAT, old, new, "--", env=env).fields
    return list(filter(None, _parse(fields)))


def since_fork(repo: Path, target: str, tip: str) -> list[Count]:
    fields = git(repo, "diff-tree", *_NUMSTAT, "--merge-base", target, tip, "--").fields
    return list(filter(None, _parse(fields)))


def since_each(repo: Path, starts: dict[str, str]) -> dict[str, list[Count]]:
    """For each commit, what it has changed since its start. Git runs only once."""
    if not starts:
        return {}
    stdin = as_lines(f"{commit} {start}" for commit, start in starts.items())
    groups: list[list[Count]] = []
    for count in _parse(
        git(repo, "diff-tree", "--stdin", "--always", *_NUMSTAT, stdin=stdin).fields
    ):
        if count is None:
            groups.append([])
        else:
            groups[-1].append(count)
    return dict(zip(starts, groups, strict=True))


def in_worktree(worktree: Path, since: str, paths: Collection[str]) -> list[Count]:
    """How these tracked files differ from a commit. This writes no object, and not the index."""
    pathspecs = sorted(paths) if len(paths) <= MAX_PATHSPECS else []
    command = ("--literal-pathspecs", "diff-index", *_NUMSTAT, since, "--", *pathspecs)
    return [c for c in _parse(git(worktree, *command).fields) if c and c.path in paths]


def of_new_file(worktree: Path, path: str, max_bytes: int) -> Count:
    """A larger file, or one that cannot be read, counts as binary."""
    with suppress(OSError):
        info = os.lstat(worktree / path)
        if stat.S_ISLNK(info.st_mode):
            return Count(path, 1)
        if stat.S_ISREG(info.st_mode) and info.st_size <= max_bytes:
            content = (worktree / path).read_bytes()
            if b"\0" not in content[:_BINARY_PROBE]:
                lacks_last_newline = content[-1:] not in (b"", b"\n")
                return Count(path, content.count(b"\n") + lacks_last_newline)
    return Count(path, is_binary=True)


def _parse(fields: list[str]) -> Iterator[Count | None]:
    """None stands for a commit's id, which `--stdin` prints before that commit's files."""
    rest = iter(fields)
    for field in rest:
        if "\t" not in field:
            yield None
            continue
        added, removed, path = field.split("\t", 2)
        old_path = None
        if not path:
            old_path, path = next(rest), next(rest)
        if added == "-":
            yield Count(path, 0, 0, True, old_path)
        else:
            yield Count(path, int(added), int(removed), False, old_path)
