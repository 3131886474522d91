"""`team add`: check all the new agents, reserve their names, then build each under its own lock."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from os import stat_result

from agenthome import hosts, lifecycle, sessions
from agenthome.blueprint import lookup
from agenthome.errors import AgenthomeError, FailedError, RefusedError, disk_errors, short_list
from agenthome.git import refs, runner
from agenthome.lifecycle import add_checks, add_plan, setup_steps, spec
from agenthome.lifecycle.add_plan import Draft, Request
from agenthome.process import compose, project_hooks
from agenthome.results.agents import Agent
from agenthome.results.project import Profile
from agenthome.sessions.agent_summary import describe
from agenthome.state import agents, base_branch, events, journal, locate, locks, permissions
from agenthome.state.agents import Record
from agenthome.state.context import Context
from agenthome.state.events import EventKind
from agenthome.state.journal import Step, StepName
from agenthome.state.permissions import Action
from agenthome.util import files, parallel, trash
from agenthome.workspace import (
    health,
    home,
    home_files,
    setup_warnings,
    spares,
    start_checks,
    worktree,
    worktreeinclude,
)


def add_roster(context: Context, blueprint: str, *, start: bool, dry_run: bool) -> list[Agent]:
    request = Request(spec.roster(lookup.find(context, blueprint)), blueprint)
    return add(context, request, start=start, dry_run=dry_run)


@runner.remembering()
def add(context: Context, request: Request, *, start: bool, dry_run: bool) -> list[Agent]:
    drafts = _prepare(context, request)
    if start:
        for draft in drafts:
            record = agents.find(context.store, draft.record.name) or draft.record
            sessions.up.check_startable(context, record)
    added = _preview(context, request, drafts) if dry_run else _add_all(context, request, drafts)
    if not start:
        return added
    if dry_run:
        return [
            agent
            if agent.running
            else replace(agent, steps=(*agent.steps, f"start {agent.runtime}"))
            for agent in added
        ]
    started = sessions.up.start(context, [agent.name for agent in added])
    return [
        replace(after, steps=before.steps + after.steps)
        for before, after in zip(added, started, strict=True)
    ]


def _prepare(context: Context, request: Request) -> list[Draft]:
    if request.base:
        _fetch_base(context, request.base)
    drafts = add_plan.drafts(context, request)
    project_hooks.require_trust(context, *project_hooks.NAMES)
    for draft in (draft for draft in drafts if draft.record.host):
        permissions.require(context, Action.MANAGE_HOSTS)
        lifecycle.host_steps.check_suitable(context, draft.record)
    worktreeinclude.patterns(context)  # If the file cannot be read, say so before anything is made.
    if not context.has_repo:
        context.note(
            "there is no git repo here, so agents get no worktree and no work-main link; "
            "to use a repo, add --repo DIR"
        )
    elif context.main_checkout is None and any(draft.record.tracks_main for draft in drafts):
        context.note("a bare repo has no main checkout, so no agent gets work-main")
    _warn_about_project(context, drafts)
    return drafts


def _fetch_base(context: Context, base: str) -> None:
    """A teammate on a host may have committed since its branch was last fetched."""
    branch = refs.name_in(base).removeprefix("refs/").removeprefix("heads/")
    for record in agents.readable(context.store):
        if record.host and record.branch == branch and not record.operation:
            try:
                hosts.call.catch_up(context, record)
            except FailedError as error:
                error.advice += " To start from what was last fetched, give --base its commit."
                raise


def _warn_about_project(context: Context, drafts: list[Draft]) -> None:
    team = agents.names(context.store)
    new = [draft for draft in drafts if draft.record.name.lower() not in team]
    records = [draft.record for draft in new if not draft.record.host]
    if context.homes_choice.why_here and any(d.record.home.parent == context.homes for d in new):
        context.note(f"homes go in {context.homes}, because {context.homes_choice.why_here}")
    setup_warnings.warn(
        context,
        setup_warnings.homes_inside(context, [] if team else records),
        setup_warnings.missing_siblings(context, [record.worktree for record in records]),
        setup_warnings.uncommitted_lease(context),
        setup_warnings.main_out_of_date(context),
    )
    for draft in (draft for draft in new if draft.record.blueprint == lookup.DEFAULT):
        if (
            (context.root / (own := f".claude/agents/{draft.profile.id}"))
            .with_suffix(".md")
            .exists()
        ):
            name = draft.record.name
            context.warn(
                f"it gets the blueprint's role; for your subagent, write {name}@{own}", name
            )
    for profile in (draft.profile for draft in new if draft.profile.not_applied):
        keys = short_list(f"`{key}`" for key in profile.not_applied)
        warning = f"the subagent {profile.id} sets {keys}, which agenthome does not apply"
        if "tools" in profile.not_applied:
            warning += ". The agent has all tools; `allowed_write` limits what it may change"
        context.warn(warning)


def _preview(context: Context, request: Request, drafts: list[Draft]) -> list[Agent]:
    records = add_checks.check_against_team(context, request, drafts)
    previews = []
    for draft, record in zip(drafts, records, strict=True):
        steps = _remaining_steps(context, record, draft.profile)
        previews.append(describe(context, replace(record, operation=None), steps))
    return previews


def _add_all(context: Context, request: Request, drafts: list[Draft]) -> list[Agent]:
    if drafts[0].record.host:
        lifecycle.host_steps.check_link(context, drafts[0].record)
    with locks.repo(context, "adding agents"):
        records = add_checks.check_against_team(context, request, drafts)
        locate.remember_repo(context.place, (record.home for record in records))
        new = [record for record in records if not agents.exists(context.store, record.name)]
        base_branches = add_plan.base_branches(context, request)
        for record in new if drafts[0].record.host else spares.assign(context, new):
            base_branch.save(context, record, base_branches)
            agents.save(context.store, record)
    built: list[str] = []

    def build_one(draft: Draft) -> Agent:
        agent = build(context, draft.record.name, draft.profile)
        built.append(agent.name)
        return agent

    try:
        return parallel.each(build_one, drafts)
    except AgenthomeError as error:
        error.advice += f" These were added: {short_list(sorted(built))}." if built else ""
        raise
    finally:
        trash.empty(context.store)
        spares.refill_later(context)


def build(context: Context, name: str, profile: Profile) -> Agent:
    """Finish adding an agent whose record has been saved."""
    with locks.agent(context, name, "adding"):
        record = agents.find(context.store, name)
        if record is None:
            message = f"another command removed {name} while it was being added"
            raise RefusedError("interrupted", message, "Run this again.")
        journal.refuse_if_other_operation(record, "add")
        if record.operation is None:
            start_checks.require_ready(context, health.require_healthy(context, record))
            if record.host:
                hosts.call.catch_up(context, record)
            return describe(context, record)
        if record.operation.done:
            permissions.require(context, Action.RESUME, name)
        steps = _steps(context, health.require_not_moved(context, record), profile)
        home.remove_temporary_files(context, record)
        existing_folder = record.home.stat() if files.is_real_folder(record.home) else None
        # A resumed add is never rolled back: someone may have worked in the home meanwhile.
        roll_back = partial(_roll_back, context, name, existing_folder)
        if record.host:
            roll_back = partial(lifecycle.host_steps.roll_back, context, name)
        built = journal.run(context, record, steps, None if record.operation.done else roll_back)
        setup_steps.warn_of_shared_dependencies(context, built)
        built = journal.finish(context, built)
        events.append(context, EventKind.ADDED, f"as {built.profile}", built)
        return describe(context, built, journal.pending(record, steps))


def _remaining_steps(context: Context, record: Record, profile: Profile) -> tuple[str, ...]:
    return journal.pending(record, _steps(context, record, profile)) if record.operation else ()


def _steps(context: Context, record: Record, profile: Profile) -> list[Step]:
    if record.host:
        return lifecycle.add_on_host.steps(record, profile)
    return [
        Step(StepName.MAKE_HOME, partial(_make_home, profile=profile)),
        setup_steps.create_identity(context),
        Step(StepName.CREATE_BRANCH, _create_branch, journal.operation_of(record).new_branch),
        Step(StepName.REGISTER_WORKTREE, _register, record.has_worktree),
        Step(StepName.CHECK_OUT, _check_out, record.has_worktree),
        Step(StepName.LINK_MAIN, home.link_main, home.main_link_target(context, record)),
        *setup_steps.steps(context, record, fresh=True),
    ]


def _make_home(context: Context, record: Record, profile: Profile) -> Record:
    home.create(context, record)
    compose.name_project(context, record)
    return home_files.update(context, record, home_files.expected(context, record, profile))


def _create_branch(context: Context, record: Record) -> None:
    checkout = context.checkout(record)
    worktree.create_branch(context, checkout.branch, checkout.base)


def _register(context: Context, record: Record) -> Record:
    if spares.claim(context, record):
        record = replace(record, checked_out=files.next_tick(record.home))
    else:
        checkout = context.checkout(record)
        worktree.register(context, checkout.slot, record.worktree, checkout.base)
    worktree.install_guard(context, record)
    return record


def _check_out(context: Context, record: Record) -> Record:
    record = worktree.check_out_branch(context, record)
    start_checks.require_guard(context, record)
    return record


def _roll_back(
    context: Context, name: str, existing_folder: stat_result | None, error: AgenthomeError
) -> None:
    """Remove what this add made. If that fails too, the agent stays incomplete.

    If an empty folder was at the home's path before the add, `existing_folder` is its stat.
    That folder is created again, with the same mode.
    """
    record = agents.get(context.store, name)
    operation = journal.operation_of(record)
    if StepName.SETUP in (error.details.get("step"), *operation.done):
        return  # `setup` can take long, so the user will want to fix it and resume.
    with suppress(AgenthomeError), disk_errors():
        if StepName.IDENTITY_CREATE in operation.done:
            project_hooks.run(context, record, "identity_delete", "")
        # Forget the finished steps, so that if the rollback is killed, the next add starts over.
        journal.begin(context, record, replace(operation, done=()))
        if record.slot:
            spares.release(context, record.slot)
            worktree.remove(context, record.slot, record.worktree)
            worktree.remove_guard(context, record)
        if StepName.CREATE_BRANCH in operation.done:
            refs.delete(context.repo, refs.HEADS + context.checkout(record).branch, record.base)
        home.remove(context, record)
        if existing_folder and not record.home.exists():
            record.home.mkdir()
            record.home.chmod(existing_folder.st_mode & 0o7777)
        agents.delete(context.store, record.name)
        error.aftermath = f"{record.name} was not added, and nothing of it is left."
