"""Comparing and merging commits without a checkout."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from agenthome.errors import FailedError
from agenthome.git import refs
from agenthome.git.runner import git

# Rename detection would hide the old name, and settings can hide submodules.
RAW = ("--raw", "-z", "--no-renames", "--no-abbrev", "--ignore-submodules=none")

_SEARCH_LIMIT = 50


class Change(NamedTuple):
    path: str
    mode: str
    id: str
    kind: str
    """A for added, D for deleted; any other letter means changed."""


class Merge(NamedTuple):
    tree: str
    conflicts: tuple[str, ...]


def parse_changes(fields: list[str]) -> list[Change]:
    """Read `RAW` output. A row has a colon for each parent, and the result's columns come last."""
    changes = []
    for details, path in zip(fields[::2], fields[1::2], strict=True):
        parents = details.count(":")
        columns = details.split(" ")
        changes.append(Change(path, columns[parents], columns[-2], columns[-1][0]))
    return changes


def changes(repo: Path, old: str, new: str) -> list[Change]:
    if old == new:
        return []
    return parse_changes(git(repo, "diff-tree", "-r", *RAW, old, new, "--").fields)


def staged_changes(worktree: Path, since: str, index: Path | None = None) -> list[Change]:
    env = {"GIT_INDEX_FILE": str(index)} if index else {}
    return parse_changes(git(worktree, "diff-index", "--cached", *RAW, since, "--", env=env).fields)


def merge(repo: Path, ours: str, theirs: str, env: Mapping[str, str] | None = None) -> Merge:
    options = ("--write-tree", "--name-only", "--no-messages", "-z")
    result = git(repo, "merge-tree", *options, ours, theirs, env=env, check=False)
    if not result.fields:
        hint = "Check that the two branches share history; if the clone is shallow, fetch more."
        raise FailedError("git_failed", f"git could not merge: {result.error_text}", hint)
    tree, *paths = result.fields
    # Some conflicts, such as a folder renamed two ways, are not tied to any one file.
    return Merge(tree, tuple(filter(None, paths)) or ((".",) if result.status else ()))


def is_merged(repo: Path, commit: str, main: str) -> bool:
    """Whether main has all of a commit's work, through a merge, a rebase or a squash.

    Returns False when in doubt.
    """
    if refs.is_ancestor(repo, commit, main):
        return True
    base = refs.merge_base(repo, main, commit)
    paths = [change.path for change in changes(repo, base, commit)] if base else []
    if not paths:
        return False
    # Main may have edited the same lines since, so its earlier states are tried too. `git cherry`
    # would be faster, but it treats patches that differ only in white space as equal.
    search = ("--literal-pathspecs", "rev-list", "--reverse", f"{base}..{main}", "--")
    earlier = git(repo, *search, *paths[:_SEARCH_LIMIT]).lines[:_SEARCH_LIMIT]
    states = dict.fromkeys([main, *earlier])
    return any(merge(repo, at, commit) == Merge(refs.tree_of(repo, at), ()) for at in states)
