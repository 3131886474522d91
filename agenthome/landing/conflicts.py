"""Predicting merge conflicts, by merging each pair of branches that change the same paths.

Snapshots and merges go into a temporary object store, because uncommitted files may hold secrets.
"""

import os
import tempfile
from collections import defaultdict
from functools import cache, partial
from itertools import combinations
from pathlib import Path

from agenthome.agents.workspace import health
from agenthome.errors import AgenthomeError
from agenthome.git import merged_work, objects, refs, trees
from agenthome.git.runner import git, nul_joined
from agenthome.git.status import STRICT_CONFIG
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.reachable_teams import Teams
from agenthome.project.store import agent_changes, secrets
from agenthome.results.landing import Conflict
from agenthome.util import files, parallel
from agenthome.util.value import Value

_MAX_FILES, _MAX_FILE_BYTES = 500, 1 << 20


class _Side(Value):
    """One side of a merge: an agent, or main."""

    name: str
    commit: str
    worktree: Path | None = None
    uncommitted: frozenset[str] = frozenset()


class _Touched(Value):
    paths: frozenset[str]
    folders_with_deletions: frozenset[str]
    """These may have been renamed, which would also move any file that the other side adds."""


def forecast(teams: Teams) -> list[Conflict]:
    with tempfile.TemporaryDirectory() as folder:
        return [
            found
            for context in teams.with_repos
            for found in _forecast(context, context.agents(), Path(folder))
        ]


def without_asking_hosts(context: Context, agents: list[Agent]) -> tuple[Conflict, ...]:
    """For these agents alone. One that is on a host counts with its commits as last fetched."""
    return tuple(_forecast(context, agents, None)) if agents else ()


def _forecast(context: Context, agents: list[Agent], scratch: Path | None) -> list[Conflict]:
    """`scratch` is a folder for the uncommitted files of agents on hosts."""
    main = _main_side(context)
    sides = [side for side in parallel.each(partial(_agent_side, scratch), agents) if side]
    committed_changes = cache(partial(trees.changes, context.repo))

    @cache
    def fork_point(commit: str) -> str:
        return refs.merge_base(context.repo, main.commit, commit) or main.commit

    def touched(side: _Side, since: str) -> _Touched:
        changes = committed_changes(since, side.commit)
        deleted = [change.path for change in changes if change.kind == "D"]
        if worktree := side.worktree:
            deleted += [path for path in side.uncommitted if not os.path.lexists(worktree / path)]
        paths = {change.path for change in changes}
        paths |= {path.rstrip("/") for path in side.uncommitted}
        return _Touched(frozenset(paths), frozenset(filter(None, map(os.path.dirname, deleted))))

    touched_by_agents = parallel.each(lambda side: touched(side, fork_point(side.commit)), sides)
    pairs = [(sides[a], sides[b]) for a, b in _overlapping_pairs(touched_by_agents)]
    touched_by_main = cache(partial(touched, main))
    for side, mine in zip(sides, touched_by_agents, strict=True):
        if mine.paths and _overlapping_pairs([mine, touched_by_main(fork_point(side.commit))]):
            pairs.append((side, main))
    return _merge_all(context, pairs) if pairs else []


def _main_side(context: Context) -> _Side:
    tip = context.main_tip()
    status = (
        agent_changes.of_checkout(context.main_checkout, hidden_edits=False)
        if context.main_checkout
        else None
    )
    is_on_main = status and status.branch == context.main_branch
    uncommitted = status.uncommitted if status and is_on_main else frozenset()
    return _Side(context.main_branch, tip, context.main_checkout, uncommitted)


def _agent_side(scratch: Path | None, agent: Agent) -> _Side | None:
    if problems := health.serious_problems(health.problems(agent)):
        agent.warn(f"left out: {problems[0].message}")
        return None
    if not agent.has_worktree_here and scratch:
        return _copied_side(agent, scratch / agent.id)
    if not agent.has_worktree_here:
        tip = agent.site.tip()
        return _Side(agent.name, tip) if tip else None
    status = agent_changes.of_agent(agent)
    if not status.head:
        return None
    if status.branch is None and health.is_only_visiting(agent):
        # A reviewer's HEAD is a teammate's work. Its own is on its branch.
        tip = refs.tip(agent.repo, agent.checkout.branch)
        return _Side(agent.name, tip) if tip else None
    return _Side(agent.name, status.head, agent.worktree, status.uncommitted)


def _copied_side(agent: Agent, folder: Path) -> _Side | None:
    """Its uncommitted files are copied to `folder`, which then stands in for its worktree."""
    try:
        contents = agent.site.look(_uncommitted_files) or {}
    except AgenthomeError as error:
        agent.warn(f"only its commits as last fetched count: {error.message}")
        contents = {}
    contents = {path: raw for path, raw in contents.items() if files.is_plain_path(path)}
    files.write(folder / ".git", f"gitdir: {agent.context.common}\n")
    for path, content in contents.items():
        if content is not None:
            files.write(folder / path, content)
    tip = agent.site.tip()
    return _Side(agent.name, tip, folder, frozenset(contents)) if tip else None


def _uncommitted_files(agent: Agent) -> dict[str, bytes | None]:
    """None stands for a deleted file. Links and large files are left out."""
    status = agent_changes.of_agent(health.require_healthy(agent))
    paths = sorted(status.uncommitted)[:_MAX_FILES] if status.branch == agent.record.branch else []

    def is_sent(file: Path) -> bool:
        is_small = file.is_file() and file.stat().st_size <= _MAX_FILE_BYTES
        return not file.is_symlink() and (is_small or not file.exists())

    return {p: files.read(agent.worktree / p) for p in paths if is_sent(agent.worktree / p)}


def _overlapping_pairs(touched: list[_Touched]) -> list[tuple[int, int]]:
    """The indexes of the pairs that may conflict.

    Either both change the same path, or one changes a folder that contains the other's path.
    """
    by_path, by_folder = defaultdict(set), defaultdict(set)
    for index, side in enumerate(touched):
        for path in side.paths:
            by_path[path].add(index)
        for folder in files.parent_folders(side.paths):
            by_folder[folder].add(index)
    pairs = {pair for indexes in by_path.values() for pair in combinations(sorted(indexes), 2)}
    for index, side in enumerate(touched):
        for path in side.paths | side.folders_with_deletions:
            others = by_folder.get(path, ())
            pairs.update((min(index, other), max(index, other)) for other in others)
    return sorted((a, b) for a, b in pairs if a != b)


def _merge_all(context: Context, pairs: list[tuple[_Side, _Side]]) -> list[Conflict]:
    with tempfile.TemporaryDirectory() as scratch:
        files.write(Path(scratch, "objects/info/alternates"), f"{context.common}/objects\n")
        env = {"GIT_OBJECT_DIRECTORY": f"{scratch}/objects"}
        sides = list({side for pair in pairs for side in pair})
        snapshots = parallel.each(lambda side: _snapshot(side, Path(scratch), env), sides)
        commit = dict(zip(sides, snapshots, strict=True))
        main = context.main_tip()
        merged = parallel.each(
            lambda p: _conflicts(context.repo, commit[p[0]], commit[p[1]], main, env), pairs
        )
    secret_values = secrets.of_team(context.store)
    conflicts = []
    for (one, other), result in zip(pairs, merged, strict=True):
        if result:
            paths = tuple(secrets.mask(path, secret_values) for path in result)
            conflicts.append(Conflict((one.name, other.name), paths))
    return conflicts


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


def _snapshot(side: _Side, scratch: Path, env: dict[str, str]) -> str:
    """A commit that includes the worktree's uncommitted changes."""
    if side.worktree is None or not side.uncommitted:
        return side.commit
    env = {
        **env,
        "GIT_INDEX_FILE": str(scratch / files.random_hex()),
        "GIT_WORK_TREE": str(side.worktree),
    }
    run = partial(
        git, side.worktree, env=env, config={**STRICT_CONFIG, "core.sparseCheckout": "false"}
    )
    run("read-tree", side.commit)
    # A name that ends in a slash is a nested repo, which a merge does not include.
    paths = nul_joined(sorted(path for path in side.uncommitted if not path.endswith("/")))
    run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=paths)
    return objects.internal_commit(side.worktree, run("write-tree").text, [side.commit], "now", env)
