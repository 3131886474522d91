"""`team add`: check all the new agents, reserve their names, then build each under its own lock."""

import os
from contextlib import suppress
from dataclasses import replace
from functools import partial

from agenthome.agents import add_plan, target, team_fit
from agenthome.agents.add_plan import AddRequest, PlannedAgent
from agenthome.agents.summary import describe
from agenthome.agents.workspace import (
    health,
    home,
    home_files,
    included,
    setup,
    setup_warnings,
    spares,
    worktree,
)
from agenthome.errors import AgenthomeError, FailedError, RefusedError, disk_errors, short_list
from agenthome.git import refs, runner
from agenthome.project import locate, permissions
from agenthome.project.agent import Agent
from agenthome.project.blueprints import lookup
from agenthome.project.context import Context
from agenthome.project.permissions import Permission
from agenthome.project.store import journal, locks, records
from agenthome.project.store.events import EventKind
from agenthome.project.store.journal import Plan, Step, StepName
from agenthome.results.agents import AgentSummary
from agenthome.results.blueprints import Profile
from agenthome.sessions.process import environment, project_hooks
from agenthome.util import files, parallel, trash


def add_roster(context: Context, name: str, *, start: bool, dry_run: bool) -> list[AgentSummary]:
    request = AddRequest(add_plan.roster_specs(lookup.find(context, name)), blueprint=name)
    return add(context, request, start=start, dry_run=dry_run)


@runner.remembering()
def add(
    context: Context, request: AddRequest, *, start: bool, dry_run: bool, will_start: bool = False
) -> list[AgentSummary]:
    """With `will_start`, an agent that the caller could not start is refused."""
    if request.base:
        _fetch_base(context, request.base)
    planned = add_plan.plan_agents(context, request)
    project_hooks.require_trust(context, *project_hooks.NAMES)
    for new in planned:
        new.agent.site.check()
    included.patterns(context)  # If the file cannot be read, say so before anything is made.
    _warn_about_project(context, planned)
    if start or will_start:
        from agenthome.agents import up

        for new in planned:
            up.check_startable(context.find_agent(new.agent.name) or new.agent)
    if dry_run:
        pairs = zip(team_fit.fit_into_team(context, request, planned), planned, strict=True)
        return [_preview(agent, new.profile, start) for agent, new in pairs]
    _reserve(context, request, planned)
    added = _build_all(context, planned)
    if not start:
        return added
    started = up.start(context, [summary.name for summary in added])
    return [
        replace(after, steps=before.steps + after.steps)
        for before, after in zip(added, started, strict=True)
    ]


def _fetch_base(context: Context, base: str) -> None:
    """If the base is a teammate's branch, get what it has committed at its site."""
    branch = refs.name_in(base).removeprefix("refs/").removeprefix("heads/")
    for agent in context.agents():
        if agent.record.branch == branch and not agent.operation:
            try:
                agent.site.update()
            except FailedError as error:
                error.advice += " To start from what was last fetched, give --base its commit."
                raise


def _warn_about_project(context: Context, planned: list[PlannedAgent]) -> None:
    if not context.has_repo:
        context.note(
            "there is no git repo here, so agents get no worktree and no work-main link; "
            "to use a repo, add --repo DIR"
        )
    elif context.main_checkout is None and any(new.profile.tracks_main for new in planned):
        context.note("a bare repo has no main checkout, so no agent gets work-main")
    team = records.names(context.store)
    planned = [new for new in planned if new.agent.name.lower() not in team]
    why_here = context.homes_choice.why_here
    if why_here and any(new.agent.home.parent == context.homes for new in planned):
        context.note(f"homes go in {context.homes}, because {why_here}")
    here = [new.agent for new in planned if new.agent.has_worktree_here]
    setup_warnings.warn(
        context,
        setup_warnings.homes_inside(context, [] if team else here),
        setup_warnings.missing_siblings(context, [agent.worktree for agent in here]),
        setup_warnings.uncommitted_lease(context),
        setup_warnings.main_out_of_date(context),
    )
    for new in planned:
        _warn_about_role(new.agent, new.profile)


def _warn_about_role(agent: Agent, profile: Profile) -> None:
    subagent = f".claude/agents/{profile.id}"
    has_namesake = (agent.context.root / f"{subagent}.md").exists()
    if has_namesake and agent.record.blueprint == lookup.DEFAULT:
        spec = f"{agent.name}@{subagent}"
        agent.warn(f"it gets the blueprint's role; for your subagent, write {spec}")
    if profile.model and not (agent.record.profile_model or agent.record.model):
        agent.note(f"the role's model is for {profile.model_runtime}, so it is not used")
    if profile.not_applied:
        keys = short_list(f"`{key}`" for key in profile.not_applied)
        warning = f"the subagent {profile.id} sets {keys}, which agenthome does not apply"
        if "tools" in profile.not_applied:
            warning += ". The agent has all tools; `allowed_write` limits what it may change"
        agent.context.warn(warning)


def _preview(agent: Agent, profile: Profile, start: bool) -> AgentSummary:
    steps = journal.pending(agent, agent.site.plan(profile).steps) if agent.operation else ()
    if start and not agent.site.session().is_running:
        steps += (f"start {agent.record.runtime}",)
    return describe(agent.replace(operation=None), steps)


def _reserve(context: Context, request: AddRequest, planned: list[PlannedAgent]) -> None:
    """Save each new agent's record, which takes its name, home, branch and ports."""
    planned[0].agent.site.check(reach=True)  # They all go to the same place.
    base_branches: tuple[str, ...] = ()
    if request.base:  # The new agents may not push to the branch that it means.
        base_branches = refs.branch_names(context.place.checkout or context.repo, request.base)
    with locks.repo(context, "adding agents"):
        agents = team_fit.fit_into_team(context, request, planned)
        locate.remember_repo(context.place, (agent.home for agent in agents))
        new = [agent for agent in agents if not context.has_agent(agent.name)]
        for agent in spares.assign(context, new):
            agent.save_base_branches(base_branches)
            target.create_if_remote(agent, request.base)
            if request.base:
                target.note_reverted_base(agent, request.base)
            agent.save()


def _build_all(context: Context, planned: list[PlannedAgent]) -> list[AgentSummary]:
    built: list[str] = []

    def build_one(new: PlannedAgent) -> AgentSummary:
        summary = build(context, new.agent.name, new.profile)
        built.append(summary.name)
        return summary

    try:
        return parallel.each(build_one, planned)
    except AgenthomeError as error:
        if built:
            error.advice += f" These were added: {short_list(sorted(built))}."
        raise
    finally:
        trash.empty(context.store)
        spares.refill_later(context)


def build(context: Context, name: str, profile: Profile) -> AgentSummary:
    """Finish adding an agent whose record has been saved."""
    with locks.agent(context, name, "adding"):
        agent = context.find_agent(name)
        if agent is None:
            message = f"another command removed {name} while it was being added"
            raise RefusedError("interrupted", message, "Run this again.")
        journal.refuse_if_other_operation(agent, "add")
        if agent.operation:
            return complete(agent, profile, EventKind.ADDED, f"as {agent.record.profile}")
        health.require_healthy(agent).site.update()
        agent.site.look(health.require_ready)
        return describe(agent)


def complete(agent: Agent, profile: Profile | None, event: EventKind, message: str) -> AgentSummary:
    """Carry out an add that has begun or, with no profile, a restore. The caller holds the lock."""
    if journal.operation_of(agent).done:
        permissions.require(agent.context, Permission.RESUME, agent.name)
    health.require_not_moved(agent)
    plan = agent.site.plan(profile)
    home.remove_temporary_files(agent)
    built = journal.complete(agent, plan, event, message)
    return describe(built, journal.pending(agent, plan.steps))


def plan_here(agent: Agent, profile: Profile) -> Plan:
    steps = [
        Step(StepName.MAKE_HOME, partial(_make_home, profile=profile)),
        setup.identity_step(agent),
        Step(StepName.CREATE_BRANCH, _create_branch, journal.operation_of(agent).new_branch),
        Step(StepName.REGISTER_WORKTREE, _register, agent.has_worktree),
        Step(StepName.CHECK_OUT, _check_out, agent.has_worktree),
        Step(StepName.LINK_MAIN, home.link_main, home.main_link_target(agent)),
        *setup.steps(agent, fresh=True),
    ]
    given_folder = agent.home.stat() if files.is_real_folder(agent.home) else None
    return Plan(steps, partial(_roll_back, agent, given_folder), _warn_of_shared_dependencies)


def _make_home(agent: Agent, profile: Profile) -> Agent:
    home.create(agent)
    environment.name_compose_project(agent)
    return home_files.update(agent, home_files.expected(agent, profile))


def _create_branch(agent: Agent) -> None:
    worktree.create_branch(agent.context, agent.checkout.branch, agent.checkout.base)


def _register(agent: Agent) -> Agent:
    if spares.claim(agent):
        agent = agent.replace(checked_out=files.next_tick(agent.home))
    else:
        worktree.register(agent.context, agent.checkout.slot, agent.worktree, agent.checkout.base)
    worktree.install_guard(agent)
    return agent


def _check_out(agent: Agent) -> Agent:
    agent = worktree.check_out_branch(agent)
    health.require_guard(agent)
    return agent


def _warn_of_shared_dependencies(agent: Agent) -> None:
    for warning in included.shared_dependencies(agent.worktree):
        agent.warn(warning)


def _roll_back(before: Agent, given_folder: os.stat_result | None, error: AgenthomeError) -> None:
    """Remove what this add made. If that fails too, the agent stays incomplete.

    `given_folder` is the empty folder that was at the home's path, which is then made again.
    """
    agent = before.context.agent(before.name)
    operation = journal.operation_of(agent)
    if StepName.SETUP in (error.details.get("step"), *operation.done):
        return  # `setup` can take long, so the user will want to fix it and resume.
    with suppress(AgenthomeError), disk_errors():
        if StepName.IDENTITY_CREATE in operation.done:
            project_hooks.run(agent, "identity_delete", "")
        # Forget the finished steps, so that if the rollback is killed, the next add starts over.
        journal.begin(agent, operation.replace(done=()))
        if agent.has_worktree:
            spares.release(agent.context, agent.checkout.slot)
            worktree.remove(agent.context, agent.checkout.slot, agent.worktree)
            worktree.remove_guard(agent)
        if StepName.CREATE_BRANCH in operation.done:
            refs.delete(agent.repo, refs.HEADS + agent.checkout.branch, agent.checkout.base)
        home.remove(agent)
        if given_folder and not agent.home.exists():
            agent.home.mkdir()
            agent.home.chmod(given_folder.st_mode & 0o7777)
        records.delete(agent.store, agent.name)
        error.aftermath = f"{agent.name} was not added, and nothing of it is left."
