"""Predicting merge conflicts, by merging each pair of branches that change the same paths."""

import os
import tempfile
from functools import cache, partial
from itertools import combinations
from pathlib import Path

from agenthome.agents.workspace import health
from agenthome.errors import AgenthomeError
from agenthome.git import merged_work, refs, trees
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.reachable_teams import Teams
from agenthome.project.store import agent_changes, secrets, snapshots
from agenthome.results.landing import Conflict
from agenthome.util import files, parallel
from agenthome.util.value import Value

_MAX_FILES, _MAX_FILE_BYTES = 500, 1 << 20


class _MergeSide(Value):
    """One side of a merge: an agent, or the branch that it lands on."""

    name: str
    commit: str
    worktree: Path | None = None
    uncommitted: frozenset[str] = frozenset()


class _Touched(Value):
    paths: set[str]
    parents: set[str]
    """The folders that contain those paths."""
    replaced: set[str]
    """Those paths, and each folder with a deletion. It may have been renamed, which would also
    move any file that the other side adds."""

    def may_conflict(self, other: "_Touched") -> bool:
        pairs = (
            (self.paths, other.paths),
            (self.replaced, other.parents),
            (self.parents, other.replaced),
        )
        return not all(ours.isdisjoint(theirs) for ours, theirs in pairs)


def forecast(teams: Teams) -> list[Conflict]:
    found = []
    with tempfile.TemporaryDirectory() as scratch:
        for context in teams.with_repos:
            found += _forecast(context, context.agents(), Path(scratch))
    return found


def without_asking_hosts(context: Context, agents: list[Agent]) -> tuple[Conflict, ...]:
    """For these agents alone. One that is on a host counts with its commits as last fetched."""
    return tuple(_forecast(context, agents, None)) if agents else ()


def _forecast(context: Context, agents: list[Agent], scratch: Path | None) -> list[Conflict]:
    """`scratch` is a folder for the uncommitted files of agents on hosts.

    Work for different branches never meets, so each branch has a forecast of its own.
    """
    found = []
    for branch in dict.fromkeys([context.main_branch, *(agent.target_branch for agent in agents)]):
        team = [agent for agent in agents if agent.target_branch == branch]
        found += _forecast_for(context, _target_side(context, branch), team, scratch)
    return found


def _forecast_for(
    context: Context, main: _MergeSide, agents: list[Agent], scratch: Path | None
) -> list[Conflict]:
    sides = [side for side in parallel.each(partial(_agent_side, scratch), agents) if side]
    committed_changes = cache(partial(trees.changes, context.repo))

    @cache
    def fork_point(commit: str) -> str:
        return refs.merge_base(context.repo, main.commit, commit) or main.commit

    @cache
    def touched(side: _MergeSide, since: str) -> _Touched:
        changes = committed_changes(since, side.commit)
        deleted = [change.path for change in changes if change.kind == "D"]
        if worktree := side.worktree:
            deleted += [path for path in side.uncommitted if not os.path.lexists(worktree / path)]
        paths = {change.path for change in changes}
        paths |= {path.rstrip("/") for path in side.uncommitted}
        replaced = paths | set(filter(None, map(os.path.dirname, deleted)))
        return _Touched(paths, set(files.parent_folders(paths)), replaced)

    work = parallel.each(lambda side: (side, touched(side, fork_point(side.commit))), sides)
    pairs = [(a, b) for (a, of_a), (b, of_b) in combinations(work, 2) if of_a.may_conflict(of_b)]
    for side, ours in work:
        if ours.paths and ours.may_conflict(touched(main, fork_point(side.commit))):
            pairs.append((side, main))
    return _merge_all(context, pairs, main.commit) if pairs else []


def _target_side(context: Context, branch: str) -> _MergeSide:
    tip, checkout = context.tip_of(branch), context.main_checkout
    status = agent_changes.of_checkout(checkout, hidden_edits=False) if checkout else None
    if status and status.branch == branch:
        return _MergeSide(branch, tip, checkout, status.uncommitted)
    return _MergeSide(branch, tip)


def _agent_side(scratch: Path | None, agent: Agent) -> _MergeSide | None:
    if problems := health.serious_problems(health.problems(agent)):
        agent.warn(f"left out: {problems[0].message}")
        return None
    folder, uncommitted = None, frozenset[str]()
    if agent.has_worktree_here:
        status = agent_changes.of_agent(agent)
        # A reviewer's HEAD is a teammate's work. Its own is on its branch.
        if status.head and (status.branch or not health.is_only_visiting(agent)):
            return _MergeSide(agent.name, status.head, agent.worktree, status.uncommitted)
    elif scratch:
        folder = scratch / agent.id
        uncommitted = _copy_uncommitted(agent, folder)
    tip = agent.site.tip()
    return _MergeSide(agent.name, tip, folder, uncommitted) if tip else None


def _copy_uncommitted(agent: Agent, folder: Path) -> frozenset[str]:
    """Copy its uncommitted files to `folder`, which then stands in for its worktree."""
    try:
        contents = agent.site.look(_uncommitted_files) or {}
    except AgenthomeError as error:
        agent.warn(f"only its commits as last fetched count: {error.message}")
        contents = {}
    contents = {path: raw for path, raw in contents.items() if files.is_plain_path(path)}
    folder.mkdir()
    for path, content in contents.items():
        if content is not None:
            files.write(folder / path, content)
    return frozenset(contents)


def _uncommitted_files(agent: Agent) -> dict[str, bytes | None]:
    """None stands for a deleted file. Links and large files are left out."""
    status = agent_changes.of_agent(health.require_healthy(agent))
    if status.branch != agent.checkout.branch:
        return {}

    def is_sent(file: Path) -> bool:
        is_small = file.is_file() and file.stat().st_size <= _MAX_FILE_BYTES
        return not file.is_symlink() and (is_small or not file.exists())

    paths = sorted(status.uncommitted)[:_MAX_FILES]
    return {p: files.read(agent.worktree / p) for p in paths if is_sent(agent.worktree / p)}


def _merge_all(
    context: Context, pairs: list[tuple[_MergeSide, _MergeSide]], main: str
) -> list[Conflict]:
    mask = partial(secrets.mask, secrets=secrets.of_team(context.store))

    def merge(pair: tuple[_MergeSide, _MergeSide]) -> Conflict:
        one, other = pair
        paths = _conflicts(context.repo, commits[one], commits[other], main, env)
        return Conflict((one.name, other.name), tuple(map(mask, paths)))

    with snapshots.temporary_objects(context.repo) as env:
        sides = list({side for pair in pairs for side in pair})
        commits = dict(parallel.each(lambda s: (s, _snapshot(context.repo, s, env)), sides))
        return [conflict for conflict in parallel.each(merge, pairs) if conflict.paths]


def _conflicts(repo: Path, one: str, other: str, main: str, env: dict[str, str]) -> tuple[str, ...]:
    """The paths that conflict, not counting work that main has squashed or rebased."""
    paths = trees.merge(repo, one, other, env).conflicts
    for side, opposite in ((one, other), (other, one)):
        stand_in = merged_work.main_for(repo, side, main, env) if paths else main
        if stand_in != main:
            fork = refs.merge_base(repo, stand_in, side, env=env) or main
            unlanded = {change.path for change in trees.changes(repo, fork, side, env)}
            again = trees.merge(repo, merged_work.main_for(repo, side, opposite, env), side, env)
            paths = tuple(path for path in paths if path in again.conflicts and path in unlanded)
    return paths


def _snapshot(repo: Path, side: _MergeSide, env: dict[str, str]) -> str:
    if side.worktree is None:
        return side.commit
    return snapshots.take(repo, side.commit, side.worktree, side.uncommitted, env)
