"""Fitting planned agents into the team: their homes, branches and ports. Nothing is written."""

import os
import shlex

from agenthome.agents import target
from agenthome.agents.add_plan import AddRequest, PlannedAgent, check_team_size
from agenthome.agents.archive import catalog
from agenthome.agents.workspace import worktree
from agenthome.errors import RefusedError
from agenthome.git import refs, upstream
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store import journal, records
from agenthome.project.store.records import Operation, Record
from agenthome.sessions.process import ports, project_hooks
from agenthome.util import files, path_patterns


def fit_into_team(
    context: Context, request: AddRequest, planned: list[PlannedAgent]
) -> list[Agent]:
    """For each planned agent, the one that exists already, or a new one with its branch and ports.

    Except in a dry run, the caller holds the repo lock.
    """
    team, agents = context.agents(), []
    tips = refs.branches(context.repo) if context.has_repo else {}
    for new in planned:
        if existing := context.find_agent(new.agent.name):
            _require_same_settings(existing, new, request)
            agents.append(existing)
            continue
        require_free_home_and_branch(new.agent, team)
        agent = _with_branch(new.agent, request, tips) if new.agent.has_worktree else new.agent
        if request.base and not agent.is_isolated:
            _refuse_confined_code(agent, team, tips)
        if agent.has_worktree and (request.base or agent.record.reused_branch):
            agent = agent.replace(ran_confined=_takes_over_confined_work(agent, team, tips))
        if request.base:
            agent = agent.replace(lands_on=target.for_base(agent, request.base, team))
        _warn_of_overlap(agent, team)
        agent = agent.replace(port=ports.allocate(context.store, team))
        team.append(agent)
        agents.append(agent)
    return agents


def require_free_home_and_branch(agent: Agent, team: list[Agent]) -> None:
    check_team_size(len(team) + 1)
    home, branch = f"{agent.home}/", agent.record.branch
    for other in team:
        if home.startswith(f"{other.home}/") or str(other.home).startswith(home):
            message = f"{agent.home} overlaps {other.name}'s home"
            raise RefusedError("home_exists", message, "Choose another place with --home.")
        if branch and other.record.branch and branch_names_conflict(branch, other.record.branch):
            message = f"the branch '{other.record.branch}' is {other.name}'s"
            raise RefusedError("branch_exists", message, "Choose another with --branch.")
    if os.path.lexists(agent.home) and not files.holds_only_folders(agent.home):
        hint = "Move it away. For a new agent, you can also choose another name or --home."
        raise RefusedError("home_exists", f"{agent.home} already exists", hint)


def _require_same_settings(existing: Agent, planned: PlannedAgent, request: AddRequest) -> None:
    old, new = existing.record, planned.agent.record
    for what, was_given, has, wanted in (
        ("name", True, old.name, new.name),
        ("profile", True, old.profile, new.profile),
        ("blueprint", True, old.blueprint, new.blueprint),
        ("runtime", planned.spec.runtime, old.runtime, new.runtime),
        ("model", request.model, old.model, new.model),
        ("home", request.home, old.home, new.home),
        ("branch", request.branch, old.branch, new.branch),
        ("allowed paths", request.allow is not None, old.allow, new.allow),
        ("sandbox", request.sandbox, old.sandbox, new.sandbox),
        ("host", request.host, old.host_name, new.host_name),
    ):
        if was_given and has != wanted:
            message = f"{old.name} already exists with {what} {_shown(has)}, not {_shown(wanted)}"
            hint = f"Pick another name, or first run `agenthome team retire {old.name}`."
            if existing.operation:
                hint = journal.unfinished_error(existing).hint
            raise RefusedError("agent_exists", message, hint)
    journal.refuse_if_other_operation(existing, "add")


def _shown(setting: object) -> str:
    if isinstance(setting, bool):
        return "on" if setting else "off"
    return f"[{', '.join(setting)}]" if isinstance(setting, tuple) else f"'{setting or 'none'}'"


def _with_branch(agent: Agent, request: AddRequest, tips: dict[str, str]) -> Agent:
    """Decide whether the agent's branch is a new one, and where it starts."""
    context, branch = agent.context, agent.checkout.branch
    if branch.lower() == context.main_branch.lower():
        message = f"'{branch}' is the main branch, which no agent may have"
        raise RefusedError("branch_exists", message, "Pick another name, or use --branch.")
    if branch in tips and request.reuse_branch:
        worktree.require_not_checked_out(context, branch)
        return agent.replace(base=tips[branch], reused_branch=True)
    if branch in tips:
        message = f"the branch '{branch}' already exists"
        raise RefusedError("branch_exists", message, _ways_to_use_branch(agent))
    if conflicting := next((name for name in tips if branch_names_conflict(branch, name)), None):
        message = f"the branch '{branch}' conflicts with the existing branch '{conflicting}'"
        raise RefusedError("branch_exists", message, "Choose another with --branch.")
    agent = agent.replace(operation=Operation("add", new_branch=True))
    if request.reuse_branch and (remote := upstream.find(context.git_config, context.main_branch)):
        if tip := remote.fetched_tip(agent.repo, branch):
            return agent.replace(base=tip, reused_branch=True)
        agent.note(
            f"'{branch}' is a new branch. If {remote.remote} has one of that name, retire the "
            f"agent, run `git fetch {remote.remote} {branch}:{branch}`, and add it again"
        )
    return agent


def _ways_to_use_branch(agent: Agent) -> str:
    context, branch = agent.context, agent.checkout.branch
    hint = "Add --reuse-branch to continue on it, or choose another with --branch."
    linked = [path for path in worktree.checkouts_of(context, branch) if path != context.root]
    if linked:
        path = shlex.quote(str(linked[0]))
        return f"Choose another with --branch, or run `agenthome team adopt {path}`."
    if records.has_archive(context.store, agent.name):
        return f"{hint} `agenthome team restore {agent.name}` brings back the retired agent."
    return hint


def branch_names_conflict(one: str, other: str) -> bool:
    """Branches are stored as files, so `a` conflicts with `a/b`, and on some disks with `A`."""
    one, other = f"{one.lower()}/", f"{other.lower()}/"
    return one.startswith(other) or other.startswith(one)


def _refuse_confined_code(agent: Agent, team: list[Agent], tips: dict[str, str]) -> None:
    """Refuse if `setup` would run a confined teammate's unlanded code with the lead's rights."""
    context = agent.context
    runs_code = project_hooks.command(context, "setup") or worktree.has_post_checkout_hook(context)
    for other in (other for other in team if runs_code and other.is_isolated):
        if _starts_on_work_of(agent, other.record, tips):
            option = f"--host {other.host.name}" if other.host else "--sandbox"
            message = f"setting up from --base would run {other.name}'s unlanded code unconfined"
            raise RefusedError("confined_code", message, f"Add {option}, or land that work first.")


def _takes_over_confined_work(agent: Agent, team: list[Agent], tips: dict[str, str]) -> bool:
    """Its `setup` and its checks must then run in a sandbox too."""
    retired = (archive.record for archive in catalog.scan(agent.context)[0])
    authors = (*(other.record for other in team), *retired)
    return any(a.ran_confined and _starts_on_work_of(agent, a, tips) for a in authors)


def _starts_on_work_of(agent: Agent, author: Record, tips: dict[str, str]) -> bool:
    """Whether the agent's first commit has work of that author's which has not landed."""
    tip, start = tips.get(author.branch or ""), tips.get(agent.checkout.branch, agent.checkout.base)
    shared = refs.merge_base(agent.repo, start, tip) if tip else None
    earlier = (agent.context.main_tip(), str(author.base))
    return bool(shared and not any(refs.is_ancestor(agent.repo, shared, e) for e in earlier))


def _warn_of_overlap(agent: Agent, team: list[Agent]) -> None:
    for mine in agent.record.allow or ():
        for other in team:
            for theirs in other.record.allow or ():
                if path_patterns.overlap(mine, theirs):
                    agent.warn(f"'{mine}' overlaps '{theirs}', which {other.name} holds")
