"""Forecasting merge conflicts, with real merges of the pairs that touch the same paths.

Snapshots and merges are written to a temporary object store: uncommitted files may be secrets.
"""

import os
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import combinations, product
from pathlib import Path

from agenthome.git import objects, refs, trees
from agenthome.git.runner import git, nul_joined
from agenthome.git.status import THOROUGH
from agenthome.results import Conflict
from agenthome.state import agent_changes, agents, secrets
from agenthome.state.agents import Record
from agenthome.state.context import Context
from agenthome.state.reachable_teams import Teams
from agenthome.util import files, parallel
from agenthome.workspace import health


@dataclass(frozen=True)
class _Side:
    name: str
    commit: str
    worktree: Path | None = None
    loose: frozenset[str] = frozenset()
    """Uncommitted paths."""


@dataclass(frozen=True)
class _Touched:
    paths: frozenset[str]
    emptied: frozenset[str]
    """Folders that lost a file. They may have been renamed, which moves what others add there."""


def forecast(teams: Teams) -> list[Conflict]:
    return [found for context in teams.with_repos for found in _forecast(context)]


def _forecast(context: Context) -> list[Conflict]:
    main = _main_side(context)
    sides = [s for s in parallel.each(partial(_side, context), agents.readable(context.store)) if s]
    fork = cache(lambda commit: refs.merge_base(context.repo, main.commit, commit) or main.commit)
    committed = cache(partial(trees.changes, context.repo))

    def touched(side: _Side, since: str) -> _Touched:
        changes = committed(since, side.commit)
        gone = [change.path for change in changes if change.kind == "D"]
        gone += [p for p in side.loose if side.worktree and not os.path.lexists(side.worktree / p)]
        paths = {change.path for change in changes} | {path.rstrip("/") for path in side.loose}
        return _Touched(frozenset(paths), frozenset(filter(None, map(os.path.dirname, gone))))

    own = parallel.each(lambda side: touched(side, fork(side.commit)), sides)
    pairs = [(sides[a], sides[b]) for a, b in _overlapping_pairs(own)]
    of_main = cache(partial(touched, main))
    for side, mine in zip(sides, own, strict=True):
        if mine.paths and _overlapping_pairs([mine, of_main(fork(side.commit))]):
            pairs.append((side, main))
    return _merge_all(context, pairs) if pairs else []


def _main_side(context: Context) -> _Side:
    tip = context.main_tip()
    seen = agent_changes.of_checkout(context.main, hidden=False) if context.main else None
    is_on_main = seen and seen.branch == context.main_branch
    loose = seen.uncommitted if seen and is_on_main else frozenset()
    return _Side(context.main_branch, tip, context.main, loose)


def _side(context: Context, record: Record) -> _Side | None:
    if problems := health.serious(health.problems(context, record)):
        context.warn(f"left out: {problems[0].message}", record.name)
        return None
    seen = agent_changes.of_agent(context, record)
    return _Side(record.name, seen.head, record.worktree, seen.uncommitted) if seen.head else None


def _overlapping_pairs(touched: list[_Touched]) -> list[tuple[int, int]]:
    """The pairs in which one touches a path, or a folder above a path, that the other does."""
    at, below = defaultdict(set), defaultdict(set)
    for number, side in enumerate(touched):
        for path in side.paths:
            at[path].add(number)
        for folder in _folders(side.paths):
            below[folder].add(number)
    pairs = {pair for numbers in at.values() for pair in combinations(sorted(numbers), 2)}
    for number, side in enumerate(touched):
        for path in side.paths | side.emptied:
            pairs.update((min(pair), max(pair)) for pair in product([number], below.get(path, ())))
    return sorted((a, b) for a, b in pairs if a != b)


def _folders(paths: Iterable[str]) -> Iterator[str]:
    for folder in set(map(os.path.dirname, paths)):
        while folder:
            yield folder
            folder = os.path.dirname(folder)


def _merge_all(context: Context, pairs: list[tuple[_Side, _Side]]) -> list[Conflict]:
    with tempfile.TemporaryDirectory() as scratch:
        files.write(Path(scratch, "objects/info/alternates"), f"{context.common}/objects\n")
        env = {"GIT_OBJECT_DIRECTORY": f"{scratch}/objects"}
        sides = list({side for pair in pairs for side in pair})
        snapshots = parallel.each(lambda side: _snapshot(side, Path(scratch), env), sides)
        commit = dict(zip(sides, snapshots, strict=True))
        merged = parallel.each(
            lambda p: trees.merge(context.repo, commit[p[0]], commit[p[1]], env), pairs
        )
    hidden = secrets.of_team(context.store)
    return [
        Conflict((one.name, other.name), tuple(secrets.mask(p, hidden) for p in result.conflicts))
        for (one, other), result in zip(pairs, merged, strict=True)
        if result.conflicts
    ]


def _snapshot(side: _Side, scratch: Path, env: dict[str, str]) -> str:
    """A commit of the worktree as it stands."""
    if side.worktree is None or not side.loose:
        return side.commit
    env = {**env, "GIT_INDEX_FILE": str(scratch / files.token())}
    run = partial(git, side.worktree, env=env, config={**THOROUGH, "core.sparseCheckout": "false"})
    run("read-tree", side.commit)
    # A name that ends in a slash is a nested repo, which is no part of a merge.
    paths = nul_joined(sorted(path for path in side.loose if not path.endswith("/")))
    run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=paths)
    return objects.internal_commit(side.worktree, run("write-tree").text, [side.commit], "now", env)
