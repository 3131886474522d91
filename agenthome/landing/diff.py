"""`diff`: what landing an agent's commit would change on main."""

import os
from functools import partial

from agenthome.agents.workspace import health
from agenthome.errors import RefusedError
from agenthome.git import merged_work, trees
from agenthome.git.runner import git
from agenthome.guard.lease import violations
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store import agent_changes, secrets
from agenthome.results.diff import Diff
from agenthome.util.text import count


def diff(context: Context, name: str) -> Diff:
    """This reads the agent's branch and not its home, so a sandboxed reviewer can run it."""
    agent = context.agent(name)
    uncommitted = fetch_branch(agent)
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


def fetch_branch(agent: Agent) -> int:
    """Bring the agent's branch here, and count its uncommitted paths. This starts no container."""
    uncommitted = agent.site.look(_count_uncommitted)
    if why := agent.site.session().site_stopped:
        agent.warn(f"{why}, so this is its branch as last fetched")
    return uncommitted or 0


def _count_uncommitted(agent: Agent) -> int:
    is_healthy = not health.problems(agent)
    return len(agent_changes.of_agent(agent).uncommitted) if is_healthy else 0


def branch_tip(agent: Agent) -> str:
    if tip := agent.site.tip():
        return tip
    message = f"the branch '{agent.checkout.branch}' is gone"
    raise RefusedError("branch_missing", message, "Run `agenthome doctor`.")
