"""`diff`: what landing an agent's commit would change on main."""

import os
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from agenthome import hosts
from agenthome.errors import RefusedError
from agenthome.git import merged_work, refs, trees
from agenthome.git.runner import git
from agenthome.lease import violations
from agenthome.results.landing import Diff
from agenthome.state import agent_changes, events, secrets
from agenthome.state.agent import Agent
from agenthome.state.context import Context
from agenthome.util.text import count
from agenthome.workspace import health

R = TypeVar("R")


def diff(context: Context, name: str) -> Diff:
    """This reads the agent's branch and not its home, so a sandboxed reviewer can run it."""
    agent = context.agent(name)
    uncommitted = _look(agent, _count_uncommitted)
    tip, main = branch_tip(agent), context.main_tip()
    stand_in = merged_work.main_for(context.repo, tip, main)
    merged = trees.merge(context.repo, stand_in, tip)
    old, new = main, merged.tree
    if merged.conflicts:
        old, new = violations.fork_point(context.repo, stand_in, tip), tip
    patch = git(context.repo, "diff-tree", "-r", "-p", "--find-renames", old, new, "--")
    if uncommitted:
        agent.note(f"not shown: {count(uncommitted, 'uncommitted path')}")
    masked = partial(secrets.mask, secrets=secrets.to_mask_for(context.store, agent.home))
    paths = tuple(masked(change.path) for change in trees.changes(context.repo, old, new))
    text = masked(os.fsdecode(patch.raw))
    return Diff(agent.name, tip, paths, text, merged.conflicts)


def fetch_branch(agent: Agent) -> None:
    """This starts no container or Pod."""
    _look(agent, hosts.call.nothing)


def _look(agent: Agent, function: Callable[[Agent], R]) -> R | None:
    """Call the function where the agent is. On a host, that also fetches its branch."""
    if agent.host is None:
        return function(agent)
    can_ask = events.is_writable(agent.context)  # A sandbox reaches no host.
    found = hosts.call.look(agent, function) if can_ask else None
    if why := hosts.mirror.load(agent).why_stopped:
        agent.warn(f"{why}, so this is its branch as last fetched")
    return found


def _count_uncommitted(agent: Agent) -> int:
    is_healthy = not health.problems(agent)
    return len(agent_changes.of_agent(agent).uncommitted) if is_healthy else 0


def branch_tip(agent: Agent) -> str:
    branch = agent.checkout.branch
    fetched = hosts.branch.last_fetched(agent) if agent.host else None
    if tip := fetched or refs.tip(agent.repo, branch):
        return tip
    raise RefusedError(
        "branch_missing", f"the branch '{branch}' is gone", "Run `agenthome doctor`."
    )
