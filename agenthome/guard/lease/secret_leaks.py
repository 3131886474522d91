"""Looking for an agent's secrets in what it changed."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from agenthome.git import objects, trees
from agenthome.git.runner import git
from agenthome.git.status import SUBMODULE, Status
from agenthome.git.trees import Change
from agenthome.guard.lease import violations
from agenthome.project.store import secrets
from agenthome.results.landing import Violation


def find(
    worktree: Path, values: Mapping[str, str], base: str, heads: Iterable[str], status: Status
) -> Iterator[Violation]:
    """Search every version of every changed file, as well as file names and commit messages."""
    staged = trees.staged_changes(worktree, status.head or base)
    yield from in_commits(worktree, values, base, heads, staged)
    yield from _in_names(status.uncommitted, values)
    yield from in_files(worktree, status.edited | status.untracked, values)


def in_commits(
    repo: Path,
    values: Mapping[str, str],
    base: str,
    heads: Iterable[str],
    staged: Iterable[Change] = (),
) -> Iterator[Violation]:
    changes = list(staged)
    labels: dict[str, str] = {}
    for head in heads:
        changes += violations.history(repo, head, base)
        commits = git(repo, "rev-list", f"{base}..{head}", "--").lines
        labels |= {commit: f"commit {commit[:12]}" for commit in commits}
    labels |= {c.id: c.path for c in changes if c.id.strip("0") and c.mode != SUBMODULE}
    for object_id, content in objects.contents(repo, list(labels)):
        yield from _leaks(labels[object_id], secrets.found_in(content, values))
    yield from _in_names({change.path for change in changes}, values)


def _in_names(paths: Iterable[str], values: Mapping[str, str]) -> Iterator[Violation]:
    for path in paths:
        yield from _leaks(path, secrets.found_in(os.fsencode(path), values))


def in_files(root: Path, paths: Iterable[str], values: Mapping[str, str]) -> Iterator[Violation]:
    for path in paths if values else ():
        yield from _leaks(path, secrets.found_in_file(root / path, values))


def _leaks(path: str, keys: list[str]) -> Iterator[Violation]:
    for key in keys:
        yield Violation(path, f"holds the secret {key}: take it out of every commit, and rotate it")
