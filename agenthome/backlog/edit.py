"""`task retry`, `drop` and `close`. All are safe while a run is going."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Literal

from agenthome.backlog import availability, listing, workers
from agenthome.backlog.run import run_state
from agenthome.errors import InputError, RefusedError, short_list
from agenthome.git import refs
from agenthome.landing.remote import unwanted
from agenthome.project import permissions
from agenthome.project.context import Context
from agenthome.project.permissions import Permission
from agenthome.project.store import events, locks, main_checks, reviews, task_store
from agenthome.project.store.events import EventKind
from agenthome.project.store.reviews import Decision
from agenthome.project.task import Attempt, Task, Wait
from agenthome.results.backlog import ListedTask
from agenthome.sessions.process import tracking
from agenthome.tasks import close
from agenthome.util.text import now


def retry(context: Context, task_id: str) -> ListedTask:
    """Queue a task again, with a full set of attempts. A blocked attempt is given up.

    This also ends the wait for a usage limit. A task that only waits for that keeps its attempt.
    The task starts even if main is red.
    """

    def change(task: Task) -> Task:
        if any(attempt.waits_for is not Wait.ANSWER for attempt in task.open_attempts):
            state = listing.describe(context, task).state
            message = f"'{task.id}' is {state}, so it cannot be retried"
            raise RefusedError("task_open", message, "Drop it first, or wait.")
        task = task.with_rest_called_off("the task was retried", now())
        return task.replace(given_up=None, counted_from=task.next_number)

    task = task_store.get(context, task_id)
    if not task.in_backlog:
        hint = "Assign it again, or put it in the backlog with `agenthome task add`."
        raise InputError("not_in_backlog", f"'{task_id}' was assigned directly", hint)
    permissions.require(context, Permission.EDIT_BACKLOG)
    if not any(attempt.waits_for is Wait.ACCOUNT for attempt in task.attempts):
        _end_workers(context, _change(context, task, change, EventKind.QUEUED))
    availability.forget(context, "limit", "login", "credit")
    main_checks.let_start(context, task.id)
    return listing.show(context, task_id)


def drop(context: Context, task_id: str) -> ListedTask:
    """Give up a task. What its agents have done is kept."""
    task = _stop_work(context, task_id, "dropped")
    later = (other for other in task_store.backlog(context) if task.id in other.spec.after)
    if waiting := [other.id for other in later if other.is_to_do]:
        context.warn(f"these come after it, and cannot start: {short_list(waiting)}")
    return listing.show(context, task_id)


def mark_done(context: Context, task_id: str) -> ListedTask:
    """`task close`. What its agents have done is kept, and does not land."""
    _stop_work(context, task_id, "closed")
    return listing.show(context, task_id)


def _stop_work(context: Context, task_id: str, how: Literal["dropped", "closed"]) -> Task:
    def change(task: Task) -> Task:
        return task.with_rest_called_off(f"the task was {how}", now()).replace(given_up=how)

    task = task_store.get(context, task_id)
    permissions.require(context, Permission.EDIT_BACKLOG if task.in_backlog else Permission.ASSIGN)
    _cancel_attempts_outside_runs(context, task)
    if task.in_backlog or how == "closed":
        with ExitStack() as stack:
            if verified := task.waiting_for(Wait.LANDING, Wait.MAIN):
                _stop_from_landing(context, verified, how, stack)
            task = _change(context, task, change, EventKind(how))
    unwanted.keep_from_merging(context)
    if task.in_backlog:
        _end_workers(context, task)
    return task


def _change(
    context: Context, before: Task, change: Callable[[Task], Task], kind: EventKind
) -> Task:
    close.record_if_on_main(context, before)
    after = task_store.update(context, before.id, lambda task: change(_unfinished(context, task)))
    if after != before:
        events.append(context, kind, after.spec.goal, task=after.id)
    for pull_request in filter(None, (attempt.pull_request for attempt in after.attempts)):
        context.warn(f"if {pull_request.url} is still open, close it on the forge")
    return after


def _unfinished(context: Context, task: Task) -> Task:
    if task.winner:
        message = f"'{task.id}' is already {listing.describe(context, task).state}"
        raise RefusedError("task_done", message, "Add a new task for more.")
    return task


def _cancel_attempts_outside_runs(context: Context, task: Task) -> None:
    """An agent that a person assigned or restored loses the task, and stays on the team."""
    close.record_if_on_main(context, task)
    for attempt in task_store.attempts_under_way(context, task_store.get(context, task.id)):
        if task.in_backlog and not attempt.retired:
            continue
        if task_store.agent_of(context, attempt):
            close.cancel(context, attempt.agent, task)
        else:
            close.mark_cancelled(context, task, attempt.agent)
    _unfinished(context, task_store.get(context, task.id))  # A land may have come first.


def _stop_from_landing(context: Context, attempt: Attempt, how: str, stack: ExitStack) -> None:
    """A land may be under way, or waiting for its turn. Either one stops at a rejection."""
    agent = task_store.agent_of(context, attempt)
    if agent and (tip := refs.tip(context.repo, agent.checkout.branch)):
        reviews.save(agent, None, Decision(now(), tip, None, False, f"Its task was {how}."))
        timeout = locks.time_for_a_land(context)
        stack.enter_context(locks.agent(context, agent.name, "stopping", timeout))


def _end_workers(context: Context, task: Task) -> None:
    """A run retires its own workers, but it would first wait for their checks to end."""
    ended = [attempt for attempt in task.attempts if attempt.end and not attempt.retired]
    for agent in filter(None, (task_store.agent_of(context, attempt) for attempt in ended)):
        tracking.stop(agent, "check")
    try:
        with run_state.only_run(context, "retiring a task's workers", 0):
            for attempt in ended:
                workers.retire(context, task, attempt)
    except RefusedError as error:
        if error.code != "run_in_progress":
            raise
