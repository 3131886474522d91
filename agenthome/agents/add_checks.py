"""Checking new agents for conflicts with the existing team.

Except in a dry run, the caller holds the repo lock.
"""

import os

from agenthome.agents import add_plan
from agenthome.agents.add_plan import Draft, Request
from agenthome.agents.workspace import worktree
from agenthome.errors import RefusedError
from agenthome.git import refs, upstream, worktree_commands
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store import journal
from agenthome.project.store.records import Operation
from agenthome.sessions.process import ports, project_hooks
from agenthome.util import files, path_patterns


def check_against_team(context: Context, request: Request, drafts: list[Draft]) -> list[Agent]:
    """Return a record for each draft: the existing agent's, or a new one with ports allocated."""
    team = context.agents()
    branches = refs.branches(context.repo) if context.has_repo else {}
    agents = []
    for draft in drafts:
        if existing := context.find_agent(draft.agent.name):
            _require_same_settings(existing, draft, request)
            agents.append(existing)
            continue
        agent = draft.agent
        require_free_home_and_branch(agent, team)
        if agent.record.branch:
            agent = _with_branch(agent, request, branches)
        if agent.record.base and request.base and not agent.is_confined:
            _refuse_confined_code(context, agent.record.base, team, branches)
        _warn_of_overlap(agent, team)
        agent = agent.replace(
            port=ports.allocate(context.store, {other.record.port for other in team})
        )
        team.append(agent)
        agents.append(agent)
    return agents


def require_free_home_and_branch(agent: Agent, team: list[Agent]) -> None:
    add_plan.check_team_size(len(team) + 1)
    home = f"{agent.home}/"
    for other in team:
        if home.startswith(f"{other.home}/") or str(other.home).startswith(home):
            message = f"{agent.home} overlaps {other.name}'s home"
            raise RefusedError("home_exists", message, "Choose another place with --home.")
        if (
            agent.record.branch
            and other.record.branch
            and _branch_names_conflict(agent.record.branch, other.record.branch)
        ):
            message = f"the branch '{other.record.branch}' is {other.name}'s"
            raise RefusedError("branch_exists", message, "Choose another with --branch.")
    if os.path.lexists(agent.home) and not files.holds_only_folders(agent.home):
        hint = "Move it away. For a new agent, you can also choose another name or --home."
        raise RefusedError("home_exists", f"{agent.home} already exists", hint)


def require_not_checked_out(context: Context, branch: str) -> None:
    if checkouts := worktree_commands.checkouts_of(context.repo, branch, context.main_checkout):
        message = f"the branch '{branch}' is checked out in {checkouts[0]}"
        raise RefusedError("branch_exists", message, "Switch that checkout to another branch.")


def _refuse_confined_code(
    context: Context, base: str, team: list[Agent], branches: dict[str, str]
) -> None:
    """`setup` would run a confined teammate's unlanded code with the lead's rights."""
    runs_code = project_hooks.command(context, "setup") or worktree.has_post_checkout_hook(context)
    for other in (other for other in team if runs_code and other.is_confined):
        tip = branches.get(other.record.branch or "")
        shared = refs.merge_base(context.repo, base, tip) if tip else None
        earlier = (context.main_tip(), str(other.record.base))
        if shared and not any(refs.is_ancestor(context.repo, shared, known) for known in earlier):
            option = f"--host {other.record.host.name}" if other.record.host else "--sandbox"
            message = f"setting up from --base would run {other.name}'s unlanded code unconfined"
            raise RefusedError("confined_code", message, f"Add {option}, or land that work first.")


def _require_same_settings(existing: Agent, draft: Draft, request: Request) -> None:
    new = draft.agent
    for what, was_given, old, wanted in (
        ("name", True, existing.name, new.name),
        ("profile", True, existing.record.profile, new.record.profile),
        ("blueprint", True, existing.record.blueprint, new.record.blueprint),
        ("runtime", draft.spec.runtime, existing.record.runtime, new.record.runtime),
        ("home", request.home, existing.home, new.home),
        ("branch", request.branch, existing.record.branch, new.record.branch),
        ("allowed paths", request.allow is not None, existing.record.allow, new.record.allow),
        ("sandbox", request.sandbox, existing.record.sandbox, new.record.sandbox),
        ("host", request.host, existing.record.host_name, new.record.host_name),
    ):
        if was_given and old != wanted:
            hint = f"Pick another name, or first run `agenthome team retire {existing.name}`."
            raise RefusedError(
                "agent_exists",
                f"{existing.name} already exists with {what} {_format_setting(old)}, "
                f"not {_format_setting(wanted)}",
                journal.unfinished_error(existing).hint if existing.operation else hint,
            )
    journal.refuse_if_other_operation(existing, "add")


def _format_setting(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return f"[{', '.join(value)}]" if isinstance(value, tuple) else f"'{value or 'none'}'"


def _with_branch(agent: Agent, request: Request, tips: dict[str, str]) -> Agent:
    branch = agent.checkout.branch
    if branch.lower() == agent.context.main_branch.lower():
        message = f"'{branch}' is the main branch, which no agent may have"
        raise RefusedError("branch_exists", message, "Pick another name, or use --branch.")
    if branch in tips and request.reuse_branch:
        require_not_checked_out(agent.context, branch)
        return agent.replace(base=tips[branch], reused_branch=True)
    if branch in tips:
        raise RefusedError(
            "branch_exists",
            f"the branch '{branch}' already exists",
            "Add --reuse-branch to continue on it, or choose another with --branch. If it belongs "
            f"to a retired agent, `agenthome team restore {agent.name}` brings that agent back.",
        )
    if conflicting := next((name for name in tips if _branch_names_conflict(branch, name)), None):
        message = f"the branch '{branch}' conflicts with the existing branch '{conflicting}'"
        raise RefusedError("branch_exists", message, "Choose another with --branch.")
    if request.reuse_branch and (
        remote := upstream.find(agent.context.git_config, agent.context.main_branch)
    ):
        if tip := remote.fetched_tip(agent.repo, branch):
            agent = agent.replace(base=tip, reused_branch=True)
        else:
            agent.note(
                f"'{branch}' is a new branch. If {remote.remote} has one of that name, retire the "
                f"agent, run `git fetch {remote.remote} {branch}:{branch}`, and add it again"
            )
    return agent.replace(operation=Operation("add", new_branch=True))


def _branch_names_conflict(one: str, other: str) -> bool:
    """Branches are stored as files, so `a` conflicts with `a/b`, and on some disks with `A`."""
    one, other = f"{one.lower()}/", f"{other.lower()}/"
    return one.startswith(other) or other.startswith(one)


def _warn_of_overlap(agent: Agent, team: list[Agent]) -> None:
    for mine in agent.record.allow or ():
        for other in team:
            for theirs in other.record.allow or ():
                if path_patterns.overlap(mine, theirs):
                    message = f"'{mine}' overlaps '{theirs}', which {other.name} holds"
                    agent.warn(message)
