"""Comparing and merging commits without a checkout."""

from pathlib import Path
from typing import NamedTuple

from agenthome.errors import FailedError
from agenthome.git import objects
from agenthome.git.runner import Env, git

# Rename detection would hide the old name, and settings can hide submodules.
RAW = ("--raw", "-z", "--no-renames", "--no-abbrev", "--ignore-submodules=none")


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


def changes(repo: Path, old: str, new: str, env: Env = None) -> list[Change]:
    if old == new:
        return []
    listed = git(repo, "diff-tree", "-r", *RAW, old, new, "--", env=env, about=[old, new])
    return parse_changes(listed.fields)


def staged_changes(worktree: Path, since: str, index: Path | None = None) -> list[Change]:
    env = {"GIT_INDEX_FILE": str(index)} if index else {}
    return parse_changes(git(worktree, "diff-index", "--cached", *RAW, since, "--", env=env).fields)


def merge(repo: Path, ours: str, theirs: str, env: Env = None) -> Merge:
    options = ("--write-tree", "--name-only", "--no-messages", "-z")
    result = git(repo, "merge-tree", *options, ours, theirs, env=env, check=False)
    if not result.fields:
        hint = "Check that the two branches share history; if the clone is shallow, fetch more."
        raise FailedError("git_failed", f"git could not merge: {result.error_text}", hint)
    tree, *paths = result.fields
    # Some conflicts, such as a folder renamed two ways, are not tied to any one file.
    return Merge(tree, tuple(filter(None, paths)) or ((".",) if result.status else ()))


def apply(repo: Path, onto: str, old: str, new: str) -> Merge:
    """Make the change from the commit `old` to the tree `new` in the tree `onto`.

    Before version 2.40, git cannot be told a merge's base. So both sides get `old` as their parent.
    """
    ours, theirs = (objects.internal_commit(repo, tree, [old], "side") for tree in (onto, new))
    return merge(repo, ours, theirs)
