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
from agenthome.state import agent_changes, agents, events, secrets
from agenthome.state.agents import Record
from agenthome.state.context import Context
from agenthome.util.text import count
from agenthome.workspace import health

R = TypeVar("R")


def diff(context: Context, name: str) -> Diff:
    """This reads the agent's branch and not its home, so a sandboxed reviewer can run it."""
    record = agents.get(context.store, name)
    uncommitted = _look(context, record, _count_uncommitted)
    tip, main = branch_tip(context, record), context.main_tip()
    stand_in = merged_work.main_for(context.repo, tip, main)
    merged = trees.merge(context.repo, stand_in, tip)
    old, new = main, merged.tree
    if merged.conflicts:
        old, new = violations.fork_point(context.repo, stand_in, tip), tip
    patch = git(context.repo, "diff-tree", "-r", "-p", "--find-renames", old, new, "--")
    if uncommitted:
        context.note(f"not shown: {count(uncommitted, 'uncommitted path')}", record.name)
    masked = partial(secrets.mask, secrets=secrets.to_mask_for(context.store, record.home))
    paths = tuple(masked(change.path) for change in trees.changes(context.repo, old, new))
    text = masked(os.fsdecode(patch.raw))
    return Diff(record.name, tip, paths, text, merged.conflicts)


def fetch_branch(context: Context, record: Record) -> None:
    """This starts no container or Pod."""
    _look(context, record, hosts.call.nothing)


def _look(context: Context, record: Record, function: Callable[[Context, Record], R]) -> R | None:
    """Call the function where the agent is. On a host, that also fetches its branch."""
    if record.host is None:
        return function(context, record)
    can_ask = events.is_writable(context)  # A sandbox reaches no host.
    found = hosts.call.look(context, record, function) if can_ask else None
    if why := hosts.mirror.load(context, record).why_stopped:
        context.warn(f"{why}, so this is its branch as last fetched", record.name)
    return found


def _count_uncommitted(context: Context, record: Record) -> int:
    is_healthy = not health.problems(context, record)
    return len(agent_changes.of_agent(context, record).uncommitted) if is_healthy else 0


def branch_tip(context: Context, record: Record) -> str:
    branch = context.checkout(record).branch
    fetched = hosts.branch.last_fetched(context, record) if record.host else None
    if tip := fetched or refs.tip(context.repo, branch):
        return tip
    raise RefusedError(
        "branch_missing", f"the branch '{branch}' is gone", "Run `agenthome doctor`."
    )
