"""`run`: the checks before the loop, and the summary after it."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace

from agenthome.agents import add_plan
from agenthome.backlog import availability, definition, listing, needs_person, workers
from agenthome.backlog.run import accounts, fallback, launch, run_state, same_failure
from agenthome.backlog.run.loop import Loop
from agenthome.backlog.run.run_state import LastRun, RunStart
from agenthome.backlog.run.world import REVIEWER, Limits, World
from agenthome.errors import AgenthomeError, InputError, RefusedError
from agenthome.git import upstream
from agenthome.landing import gates
from agenthome.landing.evidence import checks, red_main
from agenthome.project import permissions
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.permissions import Permission
from agenthome.project.store import events, main_checks, task_store
from agenthome.project.store.events import EventKind
from agenthome.project.task import Task, TaskState, Wait
from agenthome.results.backlog import RunSummary
from agenthome.sessions.process import project_hooks
from agenthome.util.text import count, now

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
        for red in red_main.now_red(context):
            context.warn(red.with_hint)
        listed = tuple(listing.describe_all(context, tasks))
        return RunSummary(True, listed, 0, None, (), _left(tasks, limits))
    context.main_tip()  # Workers need a repo.
    # A run that was just killed may have left a git that holds the lock for a moment.
    with run_state.only_run(context, "running the backlog", 1):
        context, start = _prepare(context, limits)
        events.append(context, EventKind.RUN_STARTED, f"with {count(limits.workers, 'worker')}")
        try:
            world = Loop(context, limits, start).run()
        except AgenthomeError as error:
            error.aftermath = "The run has stopped, and its workers go on."
            _announce(context, f"it failed: {error.message}")
            raise
        refusal = _what_stopped(context.reread(), world)
        last = run_state.LAST.load(context.store) or LastRun(now())
        stopped_by = refusal.as_data() if refusal else None
        last = last.replace(ended=now(), spent=world.spent, stopped_by=stopped_by)
        run_state.LAST.save(context.store, last)
        summary = _summary(context, world, start, time.monotonic() - started)
        run_state.START.delete(context.store)
    outcome = f"{count(len(summary.finished), 'task')} finished, {len(summary.left)} left"
    if refusal:
        refusal.aftermath = f"{outcome}. All work is kept, and this has used no attempt."
        refusal.details |= {"finished": summary.finished, "left": summary.left, "run": summary}
        _announce(context, f"{outcome}, since {refusal.message}")
        raise refusal
    _announce(context, outcome)
    return summary


def _what_stopped(context: Context, world: World) -> RefusedError | None:
    """The error that ends a run, if work is left for a reason that is no fault of the work."""
    if world.symptom:
        return same_failure.excuse(context, world.symptom)
    to_do = [task for task in world.tasks if task.is_to_do and not task.waiting_for(Wait.MERGE)]
    if any(task.id in world.held_by_main or task.waiting_for(Wait.MAIN) for task in to_do):
        for known in main_checks.red(context):
            refusal = red_main.refusal(context, known)
            refusal.advice = "Fix it, or add a task that does, and then run again."
            return refusal
    return accounts.refusal_after(context, world)


def _check_limits(limits: Limits) -> None:
    tokens = 1 if limits.max_tokens is None else limits.max_tokens
    budget = 1 if limits.budget is None else limits.budget
    for flag, value, is_valid, valid in (
        ("workers", limits.workers, 1 <= limits.workers <= _MAX_WORKERS, f"1 to {_MAX_WORKERS}"),
        ("attempts", limits.attempts, limits.attempts >= 1, "1 or more"),
        ("timeout", limits.timeout, limits.timeout > 0, "more than 0 seconds"),
        ("budget", budget, 0 < budget < math.inf, "more than 0 dollars"),
        ("max-tokens", tokens, tokens >= 1, "1 or more"),
    ):
        if not is_valid:
            raise InputError("usage", f"--{flag} cannot be {value:g}", f"Give {valid}.")


def _prepare(context: Context, limits: Limits) -> tuple[Context, RunStart]:
    """Find out now, and not after the first task has been paid for, if the run cannot work."""
    from agenthome.landing.remote import auto_merge, pull
    from agenthome.landing.remote.forge import connect

    tasks = task_store.backlog(context)
    if limits.submit:
        remote = upstream.require(context.git_config, context.main_branch)
        if forge := connect.find(context, remote.remote):
            forge.client(None)
            pushes_to = upstream.for_pushes(context.git_config, remote, context.main_branch)
            forge.head(pushes_to.remote, remote.branch)
        if limits.auto_merge:
            auto_merge.require_forge(forge, remote.remote)
            for attempt in filter(None, (task.waiting_for(Wait.MERGE) for task in tasks)):
                auto_merge.turn_on(context, attempt)
        pull.pull(context, dry_run=False)
    context = context.reread()
    _check_accounts(context, limits, _check_team(context, limits, tasks))
    for host in limits.hosts:
        anyone = definition.worker_draft(context, add_plan.DEFAULT_PROFILE, host)
        anyone.replace(tracks_main=False).site.check(reach=True)
    start, last = run_state.START.load(context.store), run_state.LAST.load(context.store)
    began = last.started if start and last else now()
    if start:
        earlier = f"`agenthome {run_state.same_again(context)}`"
        context.note(f"this goes on from a run that was interrupted: {earlier}")
    run_state.LAST.save(context.store, LastRun(began, options=tuple(limits.as_options())))
    if not start:
        used = workers.total(context, tasks)
        start = RunStart(used.cost_usd or 0, _finished(tasks, limits), used.tokens)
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
    delivered = (task for task in tasks if task.waiting_for(Wait.LANDING, Wait.MAIN))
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
    return tuple(task.id for task in tasks if task.is_done or task.waiting_for(Wait.MERGE))


def _finished(tasks: Sequence[Task], limits: Limits) -> tuple[str, ...]:
    """With auto-merge, a task is not finished until it is merged."""
    return _delivered([task for task in tasks if task.is_done or not limits.auto_merge])


def _left(tasks: Sequence[Task], limits: Limits) -> tuple[str, ...]:
    over = set(_finished(tasks, limits))
    return tuple(task.id for task in tasks if task.id not in over and task.given_up != "dropped")


def _summary(context: Context, world: World, start: RunStart, seconds: float) -> RunSummary:
    tasks, done_before = task_store.backlog(context), set(start.done_before)
    limits = world.limits
    over = _finished(tasks, limits)
    finished = tuple(task_id for task_id in over if task_id not in done_before)
    listed = []
    for task, shown in zip(tasks, listing.describe_all(context, tasks), strict=True):
        could_start = shown.state == TaskState.QUEUED and not shown.waits_for
        if could_start and not any(attempt.is_held_up for attempt in task.open_attempts):
            reasons = dict.fromkeys([_why_not_started(world, task), shown.reason])
            shown = replace(shown, reason="; ".join(filter(None, reasons)))
        listed.append(shown)
    left, spent = _left(tasks, limits), world.spent
    needs = tuple(needs_person.find(context, tasks, listed))
    return RunSummary(
        not left,
        tuple(listed),
        round(seconds, 1),
        spent.cost_usd,
        finished,
        left,
        spent.tokens,
        needs,
    )


def _why_not_started(world: World, task: Task) -> str | None:
    if not world.has_money:
        return "the budget is spent"
    if task.id in world.held_by_main:
        return "main is red"
    return None if world.symptom else "it waits behind tasks that are held up"


def _announce(context: Context, message: str) -> None:
    project_hooks.tell_lead(context, EventKind.RUN_ENDED, message)
