"""`task add`, `import`, `retry` and `drop`. All are safe while a run is going."""

from collections.abc import Callable
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import replace
from pathlib import Path

from agenthome.backlog import definition, listing, storage, workers
from agenthome.backlog.definition import Row
from agenthome.backlog.entry import Attempt, Definition, Entry, Stage
from agenthome.errors import InputError, RefusedError, short_list
from agenthome.git import refs
from agenthome.process import daemons
from agenthome.results.backlog import Imported, ListedTask
from agenthome.state import events, locks, permissions, task_store
from agenthome.state.context import Context
from agenthome.state.events import EventKind
from agenthome.state.permissions import Action
from agenthome.state.task_store import TaskState
from agenthome.tasks import assign, reviews
from agenthome.tasks.reviews import Decision
from agenthome.util.text import count


def add(context: Context, row: Row) -> ListedTask:
    ((task_id, wanted),) = (tasks := _checked(context, [row], None)).items()
    existing = storage.find(context, task_id)
    if existing and existing.definition != wanted:
        hint = "Choose another --id. To change a task, import a file that has its id."
        raise RefusedError("task_exists", f"there is already another task '{existing.id}'", hint)
    if not _store(context, tasks, dry_run=False).added:
        context.note("the backlog already has this task; for a second one, give a new --id")
    return listing.show(context, task_id)


def import_file(context: Context, file: Path, *, dry_run: bool) -> Imported:
    return _store(context, _checked(context, definition.read_file(file), file), dry_run=dry_run)


def retry(context: Context, task_id: str) -> ListedTask:
    """Queue a task again, with a full set of attempts. A blocked attempt is given up."""

    def change(entry: Entry) -> Entry:
        if entry.is_done or any(a.stage is not Stage.BLOCKED for a in entry.open_attempts):
            state = listing.describe(context, entry).state
            hint = "Add a new task for more work." if entry.is_done else "Drop it first, or wait."
            message = f"'{entry.id}' is {state}, so it cannot be retried"
            raise RefusedError("task_open", message, hint)
        entry = entry.with_rest_cancelled("the task was retried", task_store.now())
        return replace(entry, outcome=None, counted_from=entry.next_number)

    if not listing.show(context, task_id).in_backlog:
        hint = "Assign it again, or put it in the backlog with `agenthome task add`."
        raise InputError("not_in_backlog", f"'{task_id}' was assigned directly", hint)
    return _change(context, task_id, change, EventKind.QUEUED)


def drop(context: Context, task_id: str) -> ListedTask:
    """Take a task out of the queue. What its workers have done is saved."""

    def change(entry: Entry) -> Entry:
        if entry.is_done:
            raise _done_error(entry.id, str(entry.outcome))
        entry = entry.with_rest_cancelled("the task was dropped", task_store.now())
        return replace(entry, outcome="dropped")

    task = listing.show(context, task_id)
    if not task.in_backlog:
        return _drop_assigned(context, task)
    dropped = _change(context, task_id, change, EventKind.DROPPED)
    waiting = [
        e.id for e in storage.entries(context) if task.id in e.definition.after and not e.outcome
    ]
    if waiting:
        context.warn(f"these come after it, and cannot start: {short_list(waiting)}")
    return dropped


def _checked(context: Context, rows: list[Row], file: Path | None) -> dict[str, Definition]:
    permissions.require(context, Action.EDIT_BACKLOG)
    context.main_tip()  # Workers need a repo.
    return definition.checked(context, rows, file)


def _store(context: Context, tasks: dict[str, Definition], *, dry_run: bool) -> Imported:
    """Nothing is written until all of the tasks have been checked."""
    with nullcontext() if dry_run else storage.locked(context):
        existing = {entry.id: entry for entry in storage.entries(context)}
        _require_same_spelling(tasks, existing)
        differing = [i for i in tasks if i in existing and existing[i].definition != tasks[i]]
        too_late = [i for i in differing if existing[i].is_done or existing[i].open_attempts]
        updated = dict.fromkeys(i for i in differing if i not in too_late)
        added = dict.fromkeys(i for i in tasks if i not in existing)
        to_do = sum(entry.outcome is None for entry in existing.values())
        definition.check_size(to_do + len(added))
        changed = {task_id: tasks[task_id] for task_id in (*added, *updated)}
        definitions = {task_id: entry.definition for task_id, entry in existing.items()}
        order = definition.check_order(changed, definitions)
        first = max((entry.order for entry in existing.values()), default=0) + 1
        places = {task_id: place for place, task_id in enumerate(added, first)}
        # In this order, a kill never leaves a task that comes after a missing one.
        for task_id in () if dry_run else order:
            entry = existing.get(task_id) or Entry(task_id, places[task_id], tasks[task_id])
            storage.save(context, replace(entry, definition=tasks[task_id]))
    if too_late:
        context.warn(f"not changed, since work has begun or is done: {short_list(too_late)}")
    if changed and not dry_run:
        only = next(iter(changed)) if len(changed) == 1 else None
        several = f"{count(len(changed), 'task')}: {short_list(changed)}"
        events.append(context, EventKind.QUEUED, tasks[only].goal if only else several, task=only)
    return Imported(tuple(added), tuple(updated), tuple(i for i in tasks if i not in changed))


def _require_same_spelling(tasks: dict[str, Definition], existing: dict[str, Entry]) -> None:
    spellings = {task_id.lower(): task_id for task_id in existing}
    for task_id in tasks:
        if (known := spellings.get(task_id.lower(), task_id)) != task_id:
            message = f"'{task_id}' differs only in case from the task '{known}'"
            raise InputError("duplicate_task", message, "Spell it the same, or choose another id.")


def _change(
    context: Context, task_id: str, change: Callable[[Entry], Entry], kind: EventKind
) -> ListedTask:
    permissions.require(context, Action.EDIT_BACKLOG)
    before = storage.find(context, task_id)
    with ExitStack() as stack:
        verified = before.last(Stage.VERIFIED) if before else None
        if verified and kind is EventKind.DROPPED:
            _stop_from_landing(context, verified, stack)
        if before and workers.landed_attempt(context, before):
            raise _done_error(task_id, "landed")
        after = storage.update(context, task_id, change)
    if after != before:
        events.append(context, kind, after.definition.goal, task=after.id)
    for pull_request in filter(None, (attempt.pull_request for attempt in after.attempts)):
        context.warn(f"if {pull_request.url} is still open, close it on the forge")
    _end_workers(context, after)
    return listing.show(context, task_id)


def _stop_from_landing(context: Context, attempt: Attempt, stack: ExitStack) -> None:
    """A land may be under way, or waiting for its turn. Either one stops at a rejection."""
    agent = context.find_agent(attempt.agent)
    if agent and (tip := refs.tip(context.repo, agent.checkout.branch)):
        rejection = Decision(task_store.now(), tip, None, False, "Its task was dropped.")
        reviews.save(agent, None, rejection)
        stack.enter_context(
            locks.agent(context, agent.name, "stopping", locks.time_for_a_land(context))
        )


def _end_workers(context: Context, entry: Entry) -> None:
    """A run retires its own workers, but it would first wait for their checks to end."""
    ended = [attempt for attempt in entry.attempts if attempt.stage.is_over and not attempt.retired]
    for agent in filter(None, (context.find_agent(attempt.agent) for attempt in ended)):
        daemons.stop(agent, "check")
    with ExitStack() as stack:
        for attempt in ended if _is_no_run_going(context, stack) else ():
            workers.retire(context, entry, attempt)


def _done_error(task_id: str, state: str) -> RefusedError:
    return RefusedError("task_done", f"'{task_id}' is already {state}", "Add a new task for more.")


def _is_no_run_going(context: Context, stack: ExitStack) -> bool:
    with suppress(RefusedError):
        stack.enter_context(locks.held(context, "run", "retiring a task's workers", 0))
        return True
    return False


def _drop_assigned(context: Context, task: ListedTask) -> ListedTask:
    agent = context.find_agent(task.agent) if task.agent else None
    latest = task_store.assignment(agent) if agent else None
    if task.state == TaskState.LANDED:
        raise _done_error(task.id, "landed")
    if agent and latest and latest.task.id == task.id:
        assign.cancel(context, agent.name)
    elif stored := task_store.load(context, task.id):
        permissions.require(context, Action.ASSIGN)
        task_store.set_state(context, stored, TaskState.CANCELLED)
    return listing.show(context, task.id)
