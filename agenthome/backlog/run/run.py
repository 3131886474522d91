"""`run`: the checks before the loop, and the summary after it."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace

from agenthome.agents import add_plan
from agenthome.backlog import availability, definition, listing, workers
from agenthome.backlog.run import accounts, fallback, launch, run_state
from agenthome.backlog.run.decide import REVIEWER, Limits, World
from agenthome.backlog.run.loop import Loop
from agenthome.backlog.run.run_state import RunStart
from agenthome.errors import AgenthomeError, InputError, RefusedError
from agenthome.git import upstream
from agenthome.landing import gates
from agenthome.landing.evidence import checks
from agenthome.project import permissions
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.permissions import Permission
from agenthome.project.store import events, task_store
from agenthome.project.store.events import EventKind
from agenthome.project.task import Task, TaskState, Wait
from agenthome.results.backlog import RunSummary
from agenthome.sessions.process import project_hooks
from agenthome.util.text import count

_MAX_WORKERS = 100


def run(context: Context, limits: Limits, *, dry_run: bool) -> RunSummary:
    permissions.require(context, Permission.RUN)
    _check_limits(limits)
    started = time.monotonic()
    if dry_run:
        tasks = task_store.backlog(context)
        drafts = _check_team(context, limits, tasks)
        for name, reason in accounts.check(context, limits, drafts).items():
            fallback.warn_of(context, name, reason)
        listed = tuple(listing.describe_all(context, tasks))
        return RunSummary(True, listed, 0, None, (), _left(tasks))
    context.main_tip()  # Workers need a repo.
    # A run that was just killed may have left a git that holds the lock for a moment.
    with run_state.only_run(context, "running the backlog", 1):
        context, start = _prepare(context, limits)
        events.append(context, EventKind.RUN_STARTED, f"with {count(limits.workers, 'worker')}")
        try:
            world = Loop(context, limits, start.spent_before).run()
        except AgenthomeError as error:
            error.aftermath = "The run has stopped, and its workers go on."
            _announce(context, f"it failed: {error.message}")
            raise
        summary = _summary(context, world, start, time.monotonic() - started)
        refusal = accounts.refusal_after(context.reread(), world)
        run_state.START.delete(context.store)
    outcome = f"{count(len(summary.finished), 'task')} finished, {len(summary.left)} left"
    if refusal:
        refusal.aftermath = f"{outcome}. All work is kept, and this has used no attempt."
        refusal.details |= {"finished": summary.finished, "left": summary.left}
        _announce(context, f"{outcome}, since {refusal.message}")
        raise refusal
    _announce(context, outcome)
    return summary


def _check_limits(limits: Limits) -> None:
    budget = 1 if limits.budget is None else limits.budget
    for flag, value, is_valid, valid in (
        ("workers", limits.workers, 1 <= limits.workers <= _MAX_WORKERS, f"1 to {_MAX_WORKERS}"),
        ("attempts", limits.attempts, limits.attempts >= 1, "1 or more"),
        ("timeout", limits.timeout, limits.timeout > 0, "more than 0 seconds"),
        ("budget", budget, 0 < budget < math.inf, "more than 0 dollars"),
    ):
        if not is_valid:
            raise InputError("usage", f"--{flag} cannot be {value:g}", f"Give {valid}.")


def _prepare(context: Context, limits: Limits) -> tuple[Context, RunStart]:
    """Find out now, and not after the first task has been paid for, if the run cannot work."""
    from agenthome.landing.remote import pull
    from agenthome.landing.remote.forge import connect

    tasks = task_store.backlog(context)
    if limits.submit:
        remote = upstream.require(context.git_config, context.main_branch)
        if site := connect.find(context, remote.remote):
            connect.open_as(context, site, None)
        pull.pull(context, dry_run=False)
    context = context.reread()
    _check_accounts(context, limits, _check_team(context, limits, tasks))
    for host in limits.hosts:
        anyone = definition.worker_draft(context, add_plan.DEFAULT_PROFILE, host)
        anyone.replace(tracks_main=False).site.check(reach=True)
    start = run_state.START.load(context.store)
    if start:
        context.note("this goes on from a run that was interrupted")
    else:
        start = RunStart(workers.cost(context, tasks) or 0, _delivered(tasks))
        run_state.START.save(context.store, start)
    return context, start


def _check_accounts(context: Context, limits: Limits, drafts: list[Agent]) -> None:
    availability.forget(context, "login", "credit", "unusable")  # Someone may have seen to those.
    try:
        unusable = accounts.check(context, limits, drafts)
    except RefusedError as error:
        if error.code == "signed_out":  # A timer may have started this run, with nobody watching.
            _announce(context, f"it did not start, since {error.message}")
        raise
    for name, reason in unusable.items():
        fallback.rule_out(context, name, reason)


def _check_team(context: Context, limits: Limits, tasks: list[Task]) -> list[Agent]:
    """Returns what the workers would be that the run is sure to need."""
    users = {task.spec.profile: f"the task {task.id}" for task in reversed(tasks) if task.is_to_do}
    if users:
        project_hooks.require_trust(context, *project_hooks.NAMES)
        gates.require_usable_settings(context, context.main_tip())
        checks.command(context, no_check=limits.no_check)
        users |= {REVIEWER: "land.review"} if context.settings.land.review else {}
    delivered = (task for task in tasks if task.waiting_for(Wait.LANDING))
    over = {*_delivered(tasks), *(task.id for task in delivered)}
    needed = {task.spec.profile for task in tasks if task.is_to_do and task.id not in over}
    drafts = []
    for profile, user in users.items():
        try:
            for host in launch.hosts_for(context, profile, limits.hosts):
                draft = launch.check_profile(context, profile, limits, host)
                if profile in needed or (needed and profile == REVIEWER):
                    drafts.append(draft)
        except InputError as error:
            error.message = f"for {user}, {error.message}"
            raise
    return drafts


def _delivered(tasks: Sequence[Task]) -> tuple[str, ...]:
    return tuple(task.id for task in tasks if task.winner or task.waiting_for(Wait.MERGE))


def _left(tasks: Sequence[Task]) -> tuple[str, ...]:
    over = set(_delivered(tasks))
    return tuple(task.id for task in tasks if task.id not in over and task.given_up != "dropped")


def _summary(context: Context, world: World, start: RunStart, seconds: float) -> RunSummary:
    tasks, done_before = list(world.tasks), set(start.done_before)
    finished = tuple(task_id for task_id in _delivered(tasks) if task_id not in done_before)
    why = "it waits behind tasks that are held up" if world.has_money else "the budget is spent"
    listed = []
    for task, shown in zip(tasks, listing.describe_all(context, tasks), strict=True):
        could_start = shown.state == TaskState.QUEUED and not shown.waits_for
        if could_start and not any(attempt.is_held_up for attempt in task.open_attempts):
            shown = replace(shown, reason="; ".join(filter(None, [why, shown.reason])))
        listed.append(shown)
    total, left = workers.cost(context, tasks), _left(tasks)
    cost = None if total is None else round(total - start.spent_before, 8)
    return RunSummary(not left, tuple(listed), round(seconds, 1), cost, finished, left)


def _announce(context: Context, message: str) -> None:
    events.append(context, EventKind.RUN_ENDED, message)
    try:
        project_hooks.notify(context, None, EventKind.RUN_ENDED, message, None)
    except AgenthomeError as error:
        context.warn(f"nobody was notified: {error}")
