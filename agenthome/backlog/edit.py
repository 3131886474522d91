"""`task add`, `import`, `retry` and `drop`. All are safe while a run is going."""

from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from pathlib import Path

from agenthome.backlog import availability, definition, listing, workers
from agenthome.backlog.definition import Row
from agenthome.backlog.run import run_state
from agenthome.errors import InputError, RefusedError, short_list
from agenthome.git import refs
from agenthome.project import permissions
from agenthome.project.context import Context
from agenthome.project.permissions import Permission
from agenthome.project.store import events, locks, reviews, task_store
from agenthome.project.store.events import EventKind
from agenthome.project.store.reviews import Decision
from agenthome.project.task import Attempt, Task, TaskSpec, Wait
from agenthome.results.backlog import Imported, ListedTask
from agenthome.sessions.process import tracking
from agenthome.tasks import close
from agenthome.util.text import count, now


def add(context: Context, row: Row) -> ListedTask:
    specs = _checked(context, [row], None)
    ((task_id, wanted),) = specs.items()
    existing = task_store.find(context, task_id)
    if existing and existing.spec != wanted:
        hint = "Give this one an --id of its own. To change a task, import a file that has its id."
        raise RefusedError("task_exists", f"there is already another task '{existing.id}'", hint)
    if not _store(context, specs, dry_run=False).added:
        context.note("the backlog already has this task; for a second one, give a new --id")
    return listing.show(context, task_id)


def import_file(context: Context, file: Path, *, dry_run: bool) -> Imported:
    return _store(context, _checked(context, definition.read_file(file), file), dry_run=dry_run)


def retry(context: Context, task_id: str) -> ListedTask:
    """Queue a task again, with a full set of attempts. A blocked attempt is given up.

    This also ends the wait for a usage limit. A task that only waits for that keeps its attempt.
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
    return listing.show(context, task_id)


def drop(context: Context, task_id: str) -> ListedTask:
    """Give up a task. What its agents have done is kept."""

    def change(task: Task) -> Task:
        return task.with_rest_called_off("the task was dropped", now()).replace(given_up="dropped")

    task = task_store.get(context, task_id)
    permissions.require(context, Permission.EDIT_BACKLOG if task.in_backlog else Permission.ASSIGN)
    _cancel_attempts_outside_runs(context, task)
    if task.in_backlog:
        with ExitStack() as stack:
            if verified := task.waiting_for(Wait.LANDING):
                _stop_from_landing(context, verified, stack)
            task = _change(context, task, change, EventKind.DROPPED)
        _end_workers(context, task)
        later = (other for other in task_store.backlog(context) if task.id in other.spec.after)
        if waiting := [other.id for other in later if other.is_to_do]:
            context.warn(f"these come after it, and cannot start: {short_list(waiting)}")
    return listing.show(context, task_id)


def _checked(context: Context, rows: list[Row], file: Path | None) -> dict[str, TaskSpec]:
    permissions.require(context, Permission.EDIT_BACKLOG)
    context.main_tip()  # Workers need a repo.
    return definition.checked(context, rows, file)


def _store(context: Context, specs: dict[str, TaskSpec], *, dry_run: bool) -> Imported:
    """Nothing is written until all of the tasks have been checked."""
    with nullcontext() if dry_run else task_store.locked(context):
        tasks = task_store.TaskReader(context).tasks()
        _require_free_ids(specs, tasks)
        existing = {task.id: task for task in tasks if task.in_backlog}
        differing = [i for i in specs if i in existing and existing[i].spec != specs[i]]
        too_late = [i for i in differing if existing[i].winner or existing[i].open_attempts]
        updated = dict.fromkeys(i for i in differing if i not in too_late)
        added = dict.fromkeys(i for i in specs if i not in existing)
        definition.check_size(sum(task.is_to_do for task in existing.values()) + len(added))
        changed = {task_id: specs[task_id] for task_id in (*added, *updated)}
        order = definition.check_order(changed, {i: task.spec for i, task in existing.items()})
        first = max((task.order or 0 for task in existing.values()), default=0) + 1
        places = {task_id: place for place, task_id in enumerate(added, first)}
        # In this order, a kill never leaves a task that comes after a missing one.
        for task_id in () if dry_run else order:
            task = existing.get(task_id) or Task(task_id, specs[task_id], order=places[task_id])
            task_store.save(context, task.replace(spec=specs[task_id]))
    if too_late:
        context.warn(f"not changed, since work has begun or is done: {short_list(too_late)}")
    if changed and not dry_run:
        only = next(iter(changed)) if len(changed) == 1 else None
        several = f"{count(len(changed), 'task')}: {short_list(changed)}"
        events.append(context, EventKind.QUEUED, specs[only].goal if only else several, task=only)
    return Imported(tuple(added), tuple(updated), tuple(i for i in specs if i not in changed))


def _require_free_ids(specs: dict[str, TaskSpec], tasks: list[Task]) -> None:
    known = {task.id.lower(): task for task in tasks}
    for task_id in specs:
        task = known.get(task_id.lower())
        if task and not task.in_backlog:
            message = f"'{task_id}' is the id of a task that was assigned directly"
            raise InputError("duplicate_task", message, "Choose another id.")
        if task and task.id != task_id:
            message = f"'{task_id}' differs only in case from the task '{task.id}'"
            raise InputError("duplicate_task", message, "Spell it the same, or choose another id.")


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


def _stop_from_landing(context: Context, attempt: Attempt, stack: ExitStack) -> None:
    """A land may be under way, or waiting for its turn. Either one stops at a rejection."""
    agent = task_store.agent_of(context, attempt)
    if agent and (tip := refs.tip(context.repo, agent.checkout.branch)):
        reviews.save(agent, None, Decision(now(), tip, None, False, "Its task was dropped."))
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
