"""How much of an agent's work its target branch lacks.

`status` asks this of every agent, so the commits of a whole team share a few runs of git.
"""

import re
from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from agenthome.git import line_counts, merged_work, refs
from agenthome.git.history import parents_since
from agenthome.git.line_counts import Count
from agenthome.git.objects import as_lines
from agenthome.git.runner import MAX_PATHSPECS, Env, git
from agenthome.project.store import snapshots
from agenthome.project.task import Size
from agenthome.util import parallel

_NAMES = ("-r", "-z", "--name-only", "--no-renames")
_LOG = ("--literal-pathspecs", "log", "--format=", "--full-history", "--no-follow")
_PATCHES = ("-p", "-U0", "--no-renames", "--no-color", "--no-ext-diff", "--no-textconv")
# A line with no word in it, such as a closing brace, is in almost any change.
_CHANGED_LINE = re.compile(rb"^(?!\+\+\+ |--- )[+-][^\w\n]*\w.*", re.MULTILINE)


class Commits(NamedTuple):
    start: str
    """The newest commit of the branch whose work the target has, in whatever form."""
    counts: list[Count]

    @property
    def size(self) -> Size:
        return total(self.counts)


class _Diverged(NamedTuple):
    """A branch whose target has moved on since `fork`."""

    tip: str
    fork: str
    commits: set[str]


def commits(repo: Path, tips: Collection[str], target: str) -> dict[str, Commits]:
    """By tip. One that shares no history with the target is left out."""
    starts = _starts(repo, list(dict.fromkeys(tips)), target)
    counts = line_counts.since_each(repo, {tip: s for tip, s in starts.items() if s != tip})
    return {tip: Commits(start, counts.get(tip, [])) for tip, start in starts.items()}


def total(counts: list[Count]) -> Size:
    return Size(len(counts), sum(c.added for c in counts), sum(c.removed for c in counts))


def _starts(repo: Path, tips: list[str], target: str) -> dict[str, str]:
    parents = parents_since(repo, tips, target)
    starts, diverged = {}, []
    for tip in tips:
        history = _history(tip, parents)
        own, forks = history & parents.keys(), history - parents.keys()
        if not own:
            starts[tip] = tip
        elif target in forks:
            starts[tip] = target
        elif forks:
            starts[tip] = min(forks) if len(forks) == 1 else _fork(repo, target, tip)
            diverged.append(_Diverged(tip, starts[tip], own))
    return starts | _starts_after_copies(repo, _may_be_copied(repo, diverged, target), target)


def _fork(repo: Path, target: str, tip: str, env: Env = None) -> str:
    return refs.merge_base(repo, target, tip, env=env) or target


def _history(tip: str, parents: dict[str, list[str]]) -> set[str]:
    """The tip's commits that are in `parents`, and those at which they leave the target."""
    found, pending = set(), [tip]
    while pending:
        commit = pending.pop()
        if commit not in found:
            found.add(commit)
            pending += parents.get(commit, ())
    return found


def _may_be_copied(repo: Path, branches: list[_Diverged], target: str) -> list[str]:
    """The tips whose work the target may have squashed or rebased.

    The search for such a copy takes a dozen runs of git. So first rule out each branch that has
    changed other files than the target has, or other lines.
    """
    if not branches:
        return []
    paths_by_commit = _paths_by_commit(repo, (c for branch in branches for c in branch.commits))

    @cache
    def paths_on_target(fork: str) -> frozenset[str]:
        return frozenset(git(repo, *_LOG, *_NAMES, f"{fork}..{target}", "--").fields)

    @cache
    def lines_in(commits: str, paths: frozenset[str]) -> set[bytes]:
        patch = git(repo, *_LOG, *_PATCHES, commits, "--", *paths).raw
        return {b"".join(line.split()) for line in _CHANGED_LINE.findall(patch)}

    def may_be_copied(branch: _Diverged) -> bool:
        paths = (path for commit in branch.commits for path in paths_by_commit[commit])
        shared = paths_on_target(branch.fork).intersection(paths)
        if not shared or len(shared) > MAX_PATHSPECS:
            return bool(shared)
        ours = lines_in(f"{target}..{branch.tip}", shared)
        return not ours or not ours.isdisjoint(lines_in(f"{branch.fork}..{target}", shared))

    answers = parallel.each(may_be_copied, branches)
    return [branch.tip for branch, may_be in zip(branches, answers, strict=True) if may_be]


def _paths_by_commit(repo: Path, ids: Iterable[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {commit: [] for commit in ids}
    paths: list[str] = []
    for field in git(repo, "diff-tree", "--stdin", *_NAMES, stdin=as_lines(found)).fields:
        if field in found:
            paths = found[field]
        else:
            paths.append(field)
    return found


def _starts_after_copies(repo: Path, tips: list[str], target: str) -> dict[str, str]:
    if not tips:
        return {}
    with snapshots.temporary_objects(repo) as env:

        def start(tip: str) -> str:
            return _fork(repo, merged_work.main_for(repo, tip, target, env), tip, env)

        return dict(zip(tips, parallel.each(start, tips), strict=True))
