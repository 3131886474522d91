"""`run`: the checks before the loop, and the summary after it."""

import math
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from agenthome.backlog import listing
from agenthome.backlog.run import decide, launch, on_hosts, run_state
from agenthome.backlog.run.decide import Limits, World
from agenthome.backlog.run.loop import Loop, cost_of
from agenthome.errors import AgenthomeError, InputError, RefusedError
from agenthome.git import upstream
from agenthome.landing import gates
from agenthome.landing.evidence import checks
from agenthome.landing.remote import pull
from agenthome.landing.remote.forge import connect
from agenthome.project import permissions
from agenthome.project.config.hosts import LOCAL
from agenthome.project.context import Context
from agenthome.project.permissions import Action
from agenthome.project.store import events, jsonfile, locks, task_store
from agenthome.project.store.events import EventKind
from agenthome.project.task import Task, Wait
from agenthome.results.backlog import ListedTask, RunSummary
from agenthome.sessions import notify
from agenthome.sessions.process import project_hooks
from agenthome.util.text import count
from agenthome.util.value import Value

_MAX_WORKERS = 100


class _Unfinished(Value):
    """Stored from a run's start to its end, so that a kill does not renew the budget."""

    spent_before: float
    done_before: tuple[str, ...]


def run(context: Context, limits: Limits, *, dry_run: bool) -> RunSummary:
    permissions.require(context, Action.RUN)
    _check_limits(limits)
    started = time.monotonic()
    if dry_run:
        return _preview(context, limits)
    with _only_run(context):
        tasks = task_store.backlog(context)
        if limits.submit:
            _prepare_to_submit(context)
        context = context.reread()
        _check_team(context, limits, tasks)
        for host in limits.hosts:
            launch.any_worker(context, host).site.check(reach=True)
        marker = run_state.marker(context)
        run = jsonfile.load(marker, _Unfinished, "Delete it, then run again.")
        if run:
            context.note("this goes on from a run that was interrupted")
        else:
            delivered = tuple(task.id for task in tasks if _is_delivered(task))
            run = _Unfinished(cost_of(context, tasks) or 0, delivered)
            jsonfile.save(marker, run)
        events.append(context, EventKind.RUN_STARTED, f"with {count(limits.workers, 'worker')}")
        try:
            world = Loop(context, limits, run.spent_before).run()
        except AgenthomeError as error:
            error.aftermath = "The run has stopped, and its workers go on."
            _announce(context, f"it failed: {error.message}")
            raise
        summary = _summary(context, limits, world, run, time.monotonic() - started)
        marker.unlink()
    _announce(context, f"{count(len(summary.finished), 'task')} finished, {len(summary.left)} left")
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


@contextmanager
def _only_run(context: Context) -> Iterator[None]:
    context.main_tip()  # Workers need a repo.
    with ExitStack() as stack:
        try:
            # A run that was just killed may have left a git that holds the lock for a moment.
            stack.enter_context(locks.held(context, run_state.LOCK, "running the backlog", 1))
        except RefusedError as error:
            hint = "It picks up new tasks by itself. Watch it with `agenthome events --follow`."
            holder = error.details["holder"]
            raise RefusedError("run_in_progress", f"another run is going: {holder}", hint) from None
        yield


def _prepare_to_submit(context: Context) -> None:
    """Find out now, and not after the first task has been paid for, if nothing can be submitted."""
    remote = upstream.require(context.git_config, context.main_branch)
    if site := connect.find(context, remote.remote):
        connect.open_as(context, site, None)
    pull.pull(context, dry_run=False)


def _check_team(context: Context, limits: Limits, tasks: list[Task]) -> None:
    users = {e.spec.profile: f"the task {e.id}" for e in reversed(tasks) if e.is_to_do}
    if users:
        project_hooks.require_trust(context, *project_hooks.NAMES)
        gates.require_usable_settings(context, context.main_tip())
        checks.command(context, no_check=limits.no_check)
        users |= {launch.REVIEWER: "land.review"} if context.settings.land.review else {}
    for profile, user in users.items():
        try:
            for host in on_hosts.suitable(context, limits.hosts, profile) or [LOCAL]:
                launch.check_profile(context, profile, limits, host)
        except InputError as error:
            error.message = f"for {user}, {error.message}"
            raise


def _preview(context: Context, limits: Limits) -> RunSummary:
    tasks = task_store.backlog(context)
    _check_team(context, limits, tasks)
    left = tuple(task.id for task in tasks if _is_left(task))
    return RunSummary(True, tuple(listing.describe_all(context, tasks)), 0, None, (), left)


def _is_delivered(task: Task) -> bool:
    return bool(task.winner or task.waiting_for(Wait.MERGE))


def _is_left(task: Task) -> bool:
    return not (_is_delivered(task) or task.given_up == "dropped")


def _summary(
    context: Context, limits: Limits, world: World, run: _Unfinished, seconds: float
) -> RunSummary:
    tasks, done_before = list(world.tasks), set(run.done_before)
    left = tuple(task.id for task in tasks if _is_left(task))
    finished = tuple(e.id for e in tasks if _is_delivered(e) and e.id not in done_before)
    why = "it waits behind tasks that are held up"
    why = why if decide.has_money(world, limits) else "the budget is spent"
    held_up = {task.id for task in tasks if any(a.is_held_up for a in task.open_attempts)}
    listed = listing.describe_all(context, tasks)
    listed = [task if task.id in held_up else _with_reason(task, why) for task in listed]
    total = cost_of(context, tasks)
    cost = None if total is None else round(total - run.spent_before, 8)
    return RunSummary(not left, tuple(listed), round(seconds, 1), cost, finished, left)


def _with_reason(task: ListedTask, why: str) -> ListedTask:
    """Say why a task that could have started did not."""
    if task.state != "queued" or task.waits_for:
        return task
    return replace(task, reason="; ".join(filter(None, [why, task.reason])))


def _announce(context: Context, message: str) -> None:
    events.append(context, EventKind.RUN_ENDED, message)
    try:
        notify.notify(context, None, EventKind.RUN_ENDED, message, None)
    except AgenthomeError as error:
        context.warn(f"nobody was notified: {error}")
