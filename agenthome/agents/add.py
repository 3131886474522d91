"""`team add`: check all the new agents, reserve their names, then build each under its own lock."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from os import stat_result

from agenthome.agents import add_checks, add_plan, setup_steps, spec
from agenthome.agents.add_plan import Draft, Request
from agenthome.agents.summary import describe
from agenthome.agents.workspace import (
    health,
    home,
    home_files,
    setup_warnings,
    spares,
    start_checks,
    worktree,
    worktreeinclude,
)
from agenthome.errors import AgenthomeError, FailedError, RefusedError, disk_errors, short_list
from agenthome.git import refs, runner
from agenthome.project import locate, permissions
from agenthome.project.agent import Agent
from agenthome.project.blueprints import lookup
from agenthome.project.context import Context
from agenthome.project.permissions import Action
from agenthome.project.store import base_branch, events, journal, locks, records
from agenthome.project.store.events import EventKind
from agenthome.project.store.journal import Plan, Step, StepName
from agenthome.results.agents import AgentSummary
from agenthome.results.project import Profile
from agenthome.sessions.process import compose, project_hooks
from agenthome.util import files, parallel, trash


def add_roster(
    context: Context, blueprint: str, *, start: bool, dry_run: bool
) -> list[AgentSummary]:
    request = Request(spec.roster(lookup.find(context, blueprint)), blueprint)
    return add(context, request, start=start, dry_run=dry_run)


@runner.remembering()
def add(context: Context, request: Request, *, start: bool, dry_run: bool) -> list[AgentSummary]:
    from agenthome.agents import up

    drafts = _prepare(context, request)
    if start:
        for draft in drafts:
            agent = context.find_agent(draft.agent.name) or draft.agent
            up.check_startable(agent)
    added = _preview(context, request, drafts) if dry_run else _add_all(context, request, drafts)
    if not start:
        return added
    if dry_run:
        return [
            summary
            if summary.running
            else replace(summary, steps=(*summary.steps, f"start {summary.runtime}"))
            for summary in added
        ]
    started = up.start(context, [summary.name for summary in added])
    return [
        replace(after, steps=before.steps + after.steps)
        for before, after in zip(added, started, strict=True)
    ]


def _prepare(context: Context, request: Request) -> list[Draft]:
    if request.base:
        _fetch_base(context, request.base)
    drafts = add_plan.drafts(context, request)
    project_hooks.require_trust(context, *project_hooks.NAMES)
    for draft in drafts:
        draft.agent.site.check()
    worktreeinclude.patterns(context)  # If the file cannot be read, say so before anything is made.
    if not context.has_repo:
        context.note(
            "there is no git repo here, so agents get no worktree and no work-main link; "
            "to use a repo, add --repo DIR"
        )
    elif context.main_checkout is None and any(draft.agent.record.tracks_main for draft in drafts):
        context.note("a bare repo has no main checkout, so no agent gets work-main")
    _warn_about_project(context, drafts)
    return drafts


def _fetch_base(context: Context, base: str) -> None:
    """A teammate on a host may have committed since its branch was last fetched."""
    branch = refs.name_in(base).removeprefix("refs/").removeprefix("heads/")
    for agent in context.agents():
        if agent.record.branch == branch and not agent.operation:
            try:
                agent.site.update()
            except FailedError as error:
                error.advice += " To start from what was last fetched, give --base its commit."
                raise


def _warn_about_project(context: Context, drafts: list[Draft]) -> None:
    team = records.names(context.store)
    new = [draft for draft in drafts if draft.agent.name.lower() not in team]
    agents = [draft.agent for draft in new if draft.agent.record.host is None]
    if context.homes_choice.why_here and any(d.agent.home.parent == context.homes for d in new):
        context.note(f"homes go in {context.homes}, because {context.homes_choice.why_here}")
    setup_warnings.warn(
        context,
        setup_warnings.homes_inside(context, [] if team else agents),
        setup_warnings.missing_siblings(context, [agent.worktree for agent in agents]),
        setup_warnings.uncommitted_lease(context),
        setup_warnings.main_out_of_date(context),
    )
    for draft in (draft for draft in new if draft.agent.record.blueprint == lookup.DEFAULT):
        if (
            (context.root / (own := f".claude/agents/{draft.profile.id}"))
            .with_suffix(".md")
            .exists()
        ):
            name = draft.agent.name
            context.warn(
                f"it gets the blueprint's role; for your subagent, write {name}@{own}", name
            )
    for profile in (draft.profile for draft in new if draft.profile.not_applied):
        keys = short_list(f"`{key}`" for key in profile.not_applied)
        warning = f"the subagent {profile.id} sets {keys}, which agenthome does not apply"
        if "tools" in profile.not_applied:
            warning += ". The agent has all tools; `allowed_write` limits what it may change"
        context.warn(warning)


def _preview(context: Context, request: Request, drafts: list[Draft]) -> list[AgentSummary]:
    agents = add_checks.check_against_team(context, request, drafts)
    previews = []
    for draft, agent in zip(drafts, agents, strict=True):
        steps = _remaining_steps(agent, draft.profile)
        previews.append(describe(agent.replace(operation=None), steps))
    return previews


def _add_all(context: Context, request: Request, drafts: list[Draft]) -> list[AgentSummary]:
    drafts[0].agent.site.check(reach=True)  # They all have the same host.
    with locks.repo(context, "adding agents"):
        agents = add_checks.check_against_team(context, request, drafts)
        locate.remember_repo(context.place, (agent.home for agent in agents))
        new = [agent for agent in agents if not context.has_agent(agent.name)]
        base_branches = add_plan.base_branches(context, request)
        for agent in spares.assign(context, new) if drafts[0].agent.has_worktree_here else new:
            base_branch.save(agent, base_branches)
            agent.save()
    built: list[str] = []

    def build_one(draft: Draft) -> AgentSummary:
        summary = build(context, draft.agent.name, draft.profile)
        built.append(summary.name)
        return summary

    try:
        return parallel.each(build_one, drafts)
    except AgenthomeError as error:
        error.advice += f" These were added: {short_list(sorted(built))}." if built else ""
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
        if agent.operation is None:
            health.require_healthy(agent).site.update()
            agent.site.look(start_checks.require_ready)
            return describe(agent)
        if agent.operation.done:
            permissions.require(context, Action.RESUME, name)
        steps, roll_back, afterwards = health.require_not_moved(agent).site.plan(profile)
        home.remove_temporary_files(agent)
        # A resumed add is never rolled back: someone may have worked in the home meanwhile.
        built = journal.run(agent, steps, None if agent.operation.done else roll_back)
        afterwards(built)
        built = journal.finish(built)
        events.append_for(built, EventKind.ADDED, f"as {built.record.profile}")
        return describe(built, journal.pending(agent, steps))


def _remaining_steps(agent: Agent, profile: Profile) -> tuple[str, ...]:
    return journal.pending(agent, agent.site.plan(profile).steps) if agent.operation else ()


def plan_here(agent: Agent, profile: Profile) -> Plan:
    existing_folder = agent.home.stat() if files.is_real_folder(agent.home) else None
    steps = [
        Step(StepName.MAKE_HOME, partial(_make_home, profile=profile)),
        setup_steps.create_identity(agent.context),
        Step(StepName.CREATE_BRANCH, _create_branch, journal.operation_of(agent).new_branch),
        Step(StepName.REGISTER_WORKTREE, _register, agent.has_worktree),
        Step(StepName.CHECK_OUT, _check_out, agent.has_worktree),
        Step(StepName.LINK_MAIN, home.link_main, home.main_link_target(agent)),
        *setup_steps.steps(agent, fresh=True),
    ]
    roll_back = partial(_roll_back, agent.context, agent.name, existing_folder)
    return Plan(steps, roll_back, setup_steps.warn_of_shared_dependencies)


def _make_home(agent: Agent, profile: Profile) -> Agent:
    home.create(agent)
    compose.name_project(agent)
    return home_files.update(agent, home_files.expected(agent, profile))


def _create_branch(agent: Agent) -> None:
    checkout = agent.checkout
    worktree.create_branch(agent.context, checkout.branch, checkout.base)


def _register(agent: Agent) -> Agent:
    if spares.claim(agent):
        agent = agent.replace(checked_out=files.next_tick(agent.home))
    else:
        checkout = agent.checkout
        worktree.register(agent.context, checkout.slot, agent.worktree, checkout.base)
    worktree.install_guard(agent)
    return agent


def _check_out(agent: Agent) -> Agent:
    agent = worktree.check_out_branch(agent)
    start_checks.require_guard(agent)
    return agent


def _roll_back(
    context: Context, name: str, existing_folder: stat_result | None, error: AgenthomeError
) -> None:
    """Remove what this add made. If that fails too, the agent stays incomplete.

    If an empty folder was at the home's path before the add, `existing_folder` is its stat.
    That folder is created again, with the same mode.
    """
    agent = context.agent(name)
    operation = journal.operation_of(agent)
    if StepName.SETUP in (error.details.get("step"), *operation.done):
        return  # `setup` can take long, so the user will want to fix it and resume.
    with suppress(AgenthomeError), disk_errors():
        if StepName.IDENTITY_CREATE in operation.done:
            project_hooks.run(agent, "identity_delete", "")
        # Forget the finished steps, so that if the rollback is killed, the next add starts over.
        journal.begin(agent, operation.replace(done=()))
        if agent.record.slot:
            spares.release(context, agent.record.slot)
            worktree.remove(context, agent.record.slot, agent.worktree)
            worktree.remove_guard(agent)
        if StepName.CREATE_BRANCH in operation.done:
            refs.delete(context.repo, refs.HEADS + agent.checkout.branch, agent.record.base)
        home.remove(agent)
        if existing_folder and not agent.home.exists():
            agent.home.mkdir()
            agent.home.chmod(existing_folder.st_mode & 0o7777)
        records.delete(context.store, agent.name)
        error.aftermath = f"{agent.name} was not added, and nothing of it is left."
