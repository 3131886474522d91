"""Planning `team adopt`: the name and the record of the new agent. Nothing is written."""

import os
import re
from itertools import count

from agenthome.agents import add_plan, target, team_fit
from agenthome.agents.add_plan import AddRequest
from agenthome.agents.adoption.source import Source, has_only_committed_files
from agenthome.errors import InputError, RefusedError
from agenthome.git import refs
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store import records
from agenthome.project.store.records import Operation
from agenthome.sessions.process import ports

_CLAUDES_PREFIX = "worktree-"
_LONGEST_NAME = 40


def new_agent(context: Context, source: Source, request: AddRequest, name: str | None) -> Agent:
    """Except in a dry run, the caller holds the repo lock."""
    if name is None:
        name = _free_name(context, source)
    elif why := _why_taken(context, source, records.check_name(name)):
        raise RefusedError("agent_exists", why, "Choose another name with --name.")
    request = request.replace(specs=[request.specs[0].replace(name=name)], branch=source.branch)
    agent, team = add_plan.plan_agents(context, request)[0].agent, context.agents()
    if agent.home.is_relative_to(source.path):
        message = f"the home {agent.home} would be inside the worktree"
        raise InputError("invalid_home", message, "Set `homes_dir` in agenthome.toml.")
    team_fit.require_free_home_and_branch(agent, team)
    host = next((other for other in team if other.home in source.path.parents), None)
    return agent.replace(
        base=refs.merge_base(context.repo, source.tip, agent.checkout.base) or source.tip,
        lands_on=target.for_base(agent, request.base, team) if request.base else None,
        reused_branch=source.branch is not None,
        ran_confined=bool(host and (host.record.ran_confined or host.record.sandbox)),
        port=ports.allocate(context.store, team),
        adopted_from=source.path,
        operation=Operation(
            "adopt",
            new_branch=source.branch is None,
            old_slot=source.git_dir.name,
            runs_setup=has_only_committed_files(source),
        ),
    )


def _free_name(context: Context, source: Source) -> str:
    """A name from the branch, or else from the folder. A retired agent keeps its own."""
    branch = (source.branch or "").removeprefix(context.settings.branch_prefix)
    texts = (branch.removeprefix(_CLAUDES_PREFIX), source.path.name, "adopted")
    words = (re.sub(r"[^A-Za-z0-9_]+", "-", text)[:_LONGEST_NAME].strip("-_") for text in texts)
    name = stem = next(filter(None, words))
    numbers = count(2)
    while (
        _why_taken(context, source, name)
        or records.has_archive(context.store, name)
        or os.path.lexists(context.homes / name)
    ):
        name = f"{stem}-{next(numbers)}"
    return name


def _why_taken(context: Context, source: Source, name: str) -> str | None:
    if context.has_agent(name):
        return f"there is already an agent named {name}"
    branch = context.settings.branch_prefix + name
    for other in refs.branches(context.repo) if source.branch is None else ():
        # A branch that is in the way of the prefix would be in the way of every name.
        if team_fit.branch_names_conflict(branch, other) and len(other) >= len(branch):
            return f"its HEAD is detached, and '{other}' is in the way of a branch named '{branch}'"
    return None
