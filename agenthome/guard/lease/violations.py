"""Finding lease violations and leaked secrets in commits, in the index and on disk."""

import os
import posixpath
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from agenthome.errors import InputError
from agenthome.git import merged_work, objects, refs, trees
from agenthome.git.runner import git
from agenthome.git.status import LINK, SUBMODULE, Status
from agenthome.git.trees import Change
from agenthome.guard.lease.rules import Lease
from agenthome.project.store import secrets
from agenthome.results.lease import Violation
from agenthome.util import files
from agenthome.util.text import count


def find(
    worktree: Path, lease: Lease, base: str, heads: Collection[str], status: Status | None
) -> Iterator[Violation]:
    """Violations in the commits since `base` and, given a `status`, in what is not committed."""
    if not lease.has_rules:
        return
    for head in heads:
        yield from in_commits(worktree, lease, base, head)
    if status and status.staged:
        yield from in_index(worktree, lease, base)
    if status:
        yield from _on_disk(worktree, lease, status)


def find_leaks(
    worktree: Path,
    values: Mapping[str, str],
    base: str,
    heads: Iterable[str],
    status: Status | None,
) -> Iterator[Violation]:
    """Search every version of every changed file, as well as file names and commit messages."""
    changes = trees.staged_changes(worktree, status.head or base) if status else []
    labels: dict[str, str] = {}
    for head in heads:
        changes += history(worktree, head, base)
        commits = git(worktree, "rev-list", f"{base}..{head}", "--").lines
        labels |= {commit: f"commit {commit[:12]}" for commit in commits}
    labels |= {c.id: c.path for c in changes if c.id.strip("0") and c.mode != SUBMODULE}
    for object_id, content in objects.contents(worktree, list(labels)):
        yield from _leaks(labels[object_id], secrets.found_in(content, values))
    paths = {change.path for change in changes}
    if status:
        paths |= status.uncommitted
        yield from leaks_in_files(worktree, status.edited | status.untracked, values)
    for path in paths:
        yield from _leaks(path, secrets.found_in(os.fsencode(path), values))


def leaks_in_files(
    root: Path, paths: Iterable[str], values: Mapping[str, str]
) -> Iterator[Violation]:
    for path in paths if values else ():
        yield from _leaks(path, secrets.found_in_file(root / path, values))


def fork_point(worktree: Path, base: str, *heads: str) -> str:
    """The current merge base. An older one would blame the agent for the base's own changes."""
    if merge_base := refs.merge_base(worktree, base, *heads):
        return merge_base
    raise InputError(
        "no_merge_base",
        f"{heads[0][:12]} shares no history with the base, {base[:12]}",
        "In a shallow clone, fetch more first: `git fetch --unshallow`.",
    )


def history(worktree: Path, head: str, *bases: str) -> list[Change]:
    """What each commit since the bases changed. For a merge, what differs from all its parents."""
    commits = git(worktree, "rev-list", head, "--not", *bases, "--", about=[head, *bases])
    if not commits.raw:
        return []
    options = ("--stdin", "-r", "-c", "--root", "--no-commit-id", *trees.RAW)
    listed = git(worktree, "diff-tree", *options, stdin=commits.raw, about=commits.lines)
    return trees.parse_changes(listed.fields)


def in_commits(worktree: Path, lease: Lease, base: str, head: str) -> Iterator[Violation]:
    net_changes = trees.changes(worktree, fork_point(worktree, base, head), head)
    if any(in_changes(worktree, lease, net_changes)):
        # Earlier work that main has squashed is not held to today's lease.
        fork = fork_point(worktree, merged_work.main_for(worktree, head, base), head)
        net_changes = trees.changes(worktree, fork, head)
        yield from in_changes(worktree, lease, net_changes)
    checked = {change.path for change in net_changes}
    for change in history(worktree, head, base):
        if change.path not in checked and (reason := lease.why_forbidden(change.path)):
            yield Violation(change.path, f"{reason}, and still in the branch's history")


def in_index(
    worktree: Path, lease: Lease, base: str, index: Path | None = None
) -> Iterator[Violation]:
    """Violations in the staged changes. Undoing one, or merging the base, does not count."""
    head = refs.resolve(worktree, "HEAD") or base
    since_head = trees.staged_changes(worktree, head, index)
    if since_head:
        merging = filter(None, [refs.resolve(worktree, "MERGE_HEAD")])
        fork = fork_point(worktree, base, head, *merging)
        since_fork = {change.path for change in trees.staged_changes(worktree, fork, index)}
        yield from in_changes(worktree, lease, [c for c in since_head if c.path in since_fork])


def in_changes(worktree: Path, lease: Lease, changes: list[Change]) -> Iterator[Violation]:
    targets = dict(objects.contents(worktree, [c.id for c in changes if c.mode == LINK]))
    for change in changes:
        target = os.fsdecode(targets[change.id]) if change.mode == LINK else None
        yield from _check_path(worktree, lease, change.path, change.mode == SUBMODULE, target)


def sorted_unique(violations: Iterable[Violation]) -> tuple[Violation, ...]:
    return tuple(sorted(set(violations)))


def _on_disk(worktree: Path, lease: Lease, status: Status) -> Iterator[Violation]:
    for name in status.edited | status.untracked:
        path = worktree / name
        folder, target = files.is_real_folder(path), files.link_target(path)
        yield from _check_path(worktree, lease, name.rstrip("/"), folder, target)
    for name in status.ignored:
        if reason := lease.why_forbidden(name):
            yield Violation(name.rstrip("/"), reason)
    limit = lease.file.max_untracked if lease.file else None
    if limit is not None and len(status.untracked) > limit:
        reason = f"{count(len(status.untracked), 'untracked file')}, and max_untracked is {limit}"
        yield from (Violation(name.rstrip("/"), reason) for name in status.untracked)


def _check_path(
    worktree: Path, lease: Lease, path: str, folder: bool, target: str | None
) -> Iterator[Violation]:
    if reason := lease.why_not_writable(path, folder=folder):
        yield Violation(path, reason)
    elif target is not None and lease.has_rules:
        real = Path(os.path.realpath(worktree / posixpath.dirname(path) / target))
        reason = "outside the worktree"
        if real.is_relative_to(worktree):
            reason = lease.why_not_writable(str(real.relative_to(worktree)), folder=real.is_dir())
        if reason:
            yield Violation(path, f"a link to {target}, which is {reason}")


def _leaks(path: str, keys: list[str]) -> Iterator[Violation]:
    for key in keys:
        yield Violation(path, f"holds the secret {key}: take it out of every commit, and rotate it")
