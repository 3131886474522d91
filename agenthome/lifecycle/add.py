"""`team add`: check the whole batch, reserve its names, then build each under its own lock."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from os import stat_result

from agenthome.blueprint.model import Profile
from agenthome.errors import AgenthomeError, RefusedError, disk_errors, some
from agenthome.git import refs
from agenthome.lifecycle import add_checks, add_plan, setup_steps
from agenthome.lifecycle.add_plan import Draft, Request
from agenthome.process import project_hooks
from agenthome.sessions import up_down
from agenthome.sessions.agent_summary import Agent, describe
from agenthome.state import agents, base_branch, journal, locate, locks, permissions
from agenthome.state.agents import Record
from agenthome.state.context import Site
from agenthome.state.journal import Step, StepName
from agenthome.util import files, parallel, trash
from agenthome.workspace import (
    health,
    home,
    home_files,
    spares,
    start_checks,
    worktree,
    worktreeinclude,
)


def batch(site: Site, request: Request, *, start: bool, dry_run: bool) -> list[Agent]:
    drafts = _prepare(site, request)
    for draft in drafts if start else ():
        up_down.check_startable(site, agents.find(site.store, draft.record.name) or draft.record)
    added = (_preview if dry_run else _add)(site, request, drafts)
    if not start:
        return added
    if dry_run:
        return [
            replace(a, steps=(*a.steps, f"start {a.runtime}")) if not a.running else a
            for a in added
        ]
    started = up_down.up(site, [agent.name for agent in added], dry_run=False)
    return [replace(b, steps=a.steps + b.steps) for a, b in zip(added, started, strict=True)]


def _prepare(site: Site, request: Request) -> list[Draft]:
    drafts = add_plan.drafts(site, request)
    project_hooks.require_trust(site, *project_hooks.NAMES)
    worktreeinclude.patterns(site)  # If the file cannot be read, say so before anything is made.
    if not site.has_repo:
        site.note("there is no git repo here, so agents get no worktree and no link; see --repo")
    elif site.main is None and any(draft.record.tracks_main for draft in drafts):
        site.note("a bare repo has no main checkout, so no agent gets work-main")
    return drafts


def _preview(site: Site, request: Request, drafts: list[Draft]) -> list[Agent]:
    return [
        describe(site, replace(record, operation=None), _left(site, record, draft.profile))
        for draft, record in zip(drafts, add_checks.admit(site, request, drafts), strict=True)
    ]


def _add(site: Site, request: Request, drafts: list[Draft]) -> list[Agent]:
    with locks.repo(site, "adding agents"):
        admitted = add_checks.admit(site, request, drafts)
        locate.remember_repo(site.place)
        new = [record for record in admitted if not agents.exists(site.store, record.name)]
        started_from = add_plan.base_branches(site, request)
        for record in spares.assign(site, new):
            base_branch.save(site, record, started_from)
            agents.save(site.store, record)
    built: list[str] = []

    def build(draft: Draft) -> Agent:
        agent = _build(site, draft.record.name, draft.profile)
        built.append(agent.name)
        return agent

    try:
        return parallel.each(build, drafts)
    except AgenthomeError as error:
        error.advice += f" These were added: {some(sorted(built))}." if built else ""
        raise
    finally:
        trash.empty(site.store)
        spares.refill_later(site)


def _build(site: Site, name: str, profile: Profile) -> Agent:
    with locks.agent(site, name, "adding"):
        record = agents.find(site.store, name)
        if record is None:
            message = f"another command removed {name} while it was being added"
            raise RefusedError("interrupted", message, "Run this again.")
        journal.refuse_other(record, "add")
        if record.operation is None:
            start_checks.require_on(site, health.require(site, record))
            return describe(site, record)
        if record.operation.done:  # Its hooks would run with that agent's secrets.
            permissions.require_lead(site, "finish adding another agent", but_for=name)
        steps = _steps(site, health.require_in_place(site, record), profile)
        home.sweep(site, record)
        given = record.home.stat() if files.is_real_folder(record.home) else None
        try:
            built = journal.run(site, record, steps)
        except AgenthomeError as error:
            # After an earlier, killed attempt, someone may have worked in the home.
            if not record.operation.done and not _is_worth_resuming(site, name, error):
                _roll_back(site, agents.get(site.store, name), error, given)
            raise
        setup_steps.warn_of_shared_dependencies(site, built)
        return describe(site, journal.finish(site, built), journal.pending(record, steps))


def _left(site: Site, record: Record, profile: Profile) -> tuple[str, ...]:
    return journal.pending(record, _steps(site, record, profile)) if record.operation else ()


def _steps(site: Site, record: Record, profile: Profile) -> list[Step]:
    return [
        Step(StepName.MAKE_HOME, partial(_make_home, profile=profile)),
        setup_steps.create_identity(site),
        Step(StepName.CREATE_BRANCH, _create_branch, journal.under_way(record).new_branch),
        Step(StepName.REGISTER_WORKTREE, _register, record.slot),
        Step(StepName.CHECK_OUT, _check_out, record.slot),
        Step(StepName.LINK_MAIN, home.set_link, home.link_target(site, record)),
        *setup_steps.steps(site, record, fresh=True),
    ]


def _make_home(site: Site, record: Record, profile: Profile) -> Record:
    home.found(site, record)
    return home_files.update(site, record, home_files.wanted(site, record, profile))


def _create_branch(site: Site, record: Record) -> None:
    worktree.create_branch(site, str(record.branch), str(record.base))


def _register(site: Site, record: Record) -> Record:
    if spares.claim(site, record):
        record = replace(record, checked_out=files.next_tick(record.home))
    else:
        worktree.register(site, str(record.slot), record.worktree, str(record.base))
    worktree.guard(site, record)
    return record


def _check_out(site: Site, record: Record) -> Record:
    record = worktree.fill(site, record)
    start_checks.require_on(site, record)
    return record


def _is_worth_resuming(site: Site, name: str, error: AgenthomeError) -> bool:
    done = journal.under_way(agents.get(site.store, name)).done
    return StepName.SETUP in (error.details.get("step"), *done)


def _roll_back(
    site: Site, record: Record, error: AgenthomeError, given: stat_result | None
) -> None:
    """Remove what this add made. If that fails too, the agent stays incomplete.

    `given` describes the empty folder that was at the home's path before, if there was one.
    """
    operation = journal.under_way(record)
    with suppress(AgenthomeError), disk_errors():
        if StepName.IDENTITY_CREATE in operation.done:
            project_hooks.run(site, record, "identity_delete", "")
        # From here on, a kill leaves an add that starts over.
        journal.begin(site, record, replace(operation, done=()))
        if record.slot:
            spares.release(site, record.slot)
            worktree.remove(site, record.slot, record.worktree)
            worktree.unguard(site, record)
        if StepName.CREATE_BRANCH in operation.done:
            refs.delete(site.repo, refs.HEADS + str(record.branch), record.base)
        home.remove(site, record)
        if given and not record.home.exists():
            record.home.mkdir()
            record.home.chmod(given.st_mode & 0o7777)
        agents.delete(site.store, record.name)
        error.aftermath = f"{record.name} was not added, and nothing of it is left."
