"""The versions that files have had, in commits and in the commits that a reflog remembers."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from agenthome.git import trees
from agenthome.git.objects import TreeEntry, as_lines
from agenthome.git.runner import MAX_PATHSPECS, git

ABSENT = "000000"
"""The mode of a file that does not exist."""
_MAX_REFLOG = 500


class Commit(NamedTuple):
    id: str
    author: str
    subject: str


class Edit(NamedTuple):
    commit: str
    path: str
    old: TreeEntry
    new: TreeEntry


class ReflogEntry(NamedTuple):
    commit: str
    action: str


def commits(repo: Path, revisions: Iterable[str], paths: Collection[str]) -> list[Commit]:
    """The commits that may change these paths, newest first and without the merges."""
    options = ("--no-merges", "--topo-order", "--no-commit-header", "--format=%H%x00%ae%x00%s")
    walk = ("--literal-pathspecs", "rev-list", *options, "--ignore-missing", *revisions)
    rows = git(repo, *walk, "--", *_pathspecs(paths)).lines
    return [Commit(*row.split("\0", 2)) for row in rows]


def edits(
    repo: Path, comparisons: Collection[str], paths: Collection[str] | None = None
) -> list[Edit]:
    """What each commit does to these paths, or to all.

    A commit is compared with each of its parents. "NEW OLD" compares it with another commit.
    """
    if not comparisons:
        return []
    command = ("--literal-pathspecs", "diff-tree", "--stdin", "-r", "-m", "--root", *trees.RAW)
    listed = git(repo, *command, "--", *_pathspecs(paths or ()), stdin=as_lines(comparisons))
    found, commit, fields = [], "", iter(listed.fields)
    for field in fields:
        if not field.startswith(":"):
            commit = field
            continue
        old_mode, new_mode, old_id, new_id, _ = field[1:].split(" ")
        old, new = TreeEntry(old_mode, old_id), TreeEntry(new_mode, new_id)
        found.append(Edit(commit, next(fields), old, new))
    return [edit for edit in found if paths is None or edit.path in paths]


def reflog(repo: Path, *refs: str) -> list[ReflogEntry]:
    """Where these refs have been lately, newest first."""
    options = ("--walk-reflogs", "--ignore-missing", f"-{_MAX_REFLOG}", "--format=%H %gs")
    rows = git(repo, "log", *options, *refs, "--", check=False).lines
    return [ReflogEntry(*row.split(" ", 1)) for row in rows]


def parents_since(repo: Path, tips: Iterable[str], main: str) -> dict[str, list[str]]:
    """The parents of each commit that one of the tips has and main lacks."""
    stdin = as_lines([*tips, f"^{main}"])
    rows = (
        row.split(" ") for row in git(repo, "rev-list", "--parents", "--stdin", stdin=stdin).lines
    )
    return {commit: parents for commit, *parents in rows}


def _pathspecs(paths: Collection[str]) -> Collection[str]:
    """With many paths, it is faster to get them all, and they may not fit on a command line."""
    return paths if len(paths) <= MAX_PATHSPECS else ()
