"""Putting tasks in the backlog, for `task add` and `task import`. This is safe during a run."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from itertools import count as count_from
from pathlib import Path

from agenthome.backlog import definition, listing
from agenthome.backlog.definition import Row
from agenthome.errors import InputError, RefusedError, short_list
from agenthome.project import permissions
from agenthome.project.context import Context
from agenthome.project.permissions import Permission
from agenthome.project.store import events, task_store
from agenthome.project.store.events import EventKind
from agenthome.project.task import Task, TaskSpec
from agenthome.results.backlog import ListedTask
from agenthome.results.imports import Imported, ImportedTask, SkippedItem
from agenthome.util.text import count
from agenthome.util.value import Value


class Changes(Value):
    """What a file or a forge asks of the backlog."""

    specs: dict[str, TaskSpec]
    skipped: tuple[SkippedItem, ...] = ()
    unwanted: tuple[str, ...] = ()
    """The tasks from an earlier import that are no longer work."""
    finished: frozenset[str] = frozenset()
    """Those of them that are done, and so let the tasks after them start."""
    wanted_again: frozenset[str] = frozenset()
    sets_places: bool = False
    """Whether the tasks that are there already are put in the order of `specs` too."""


class Plan(Value):
    result: Imported
    to_save: list[Task]
    """In this order, a kill never leaves a task that comes after a missing one."""


def add(context: Context, row: Row) -> ListedTask:
    require_allowed(context)
    ((task_id, wanted),) = definition.checked(context, [row], None).items()
    existing = task_store.find(context, task_id)
    if existing and existing.spec != wanted:
        hint = "Give this one an --id of its own. To change a task, import a file that has its id."
        raise RefusedError("task_exists", f"there is already another task '{existing.id}'", hint)
    if not _store(context, {task_id: wanted}, dry_run=False).added:
        context.note("the backlog already has this task; for a second one, give a new --id")
    return listing.show(context, task_id)


def add_rows(context: Context, rows: list[Row], file: Path, *, dry_run: bool) -> Imported:
    return _store(context, definition.checked(context, rows, file), dry_run=dry_run)


def require_allowed(context: Context) -> None:
    permissions.require(context, Permission.EDIT_BACKLOG)
    context.main_tip()  # Workers need a repo.


@contextmanager
def editing(context: Context, *, dry_run: bool) -> Iterator[dict[str, Task]]:
    """Gives all tasks by id, and keeps others from changing them."""
    with nullcontext() if dry_run else task_store.locked(context):
        yield {task.id: task for task in task_store.TaskReader(context).tasks()}


def has_begun(task: Task) -> bool:
    return bool(task.winner or task.open_attempts)


def plan(context: Context, changes: Changes, tasks: dict[str, Task]) -> Plan:
    """Check all of the changes, and write nothing."""
    _require_free_ids(changes.specs, tasks)
    existing = {task_id: task for task_id, task in tasks.items() if task.in_backlog}
    wanted, too_late = {}, []
    for task_id, place in _places(changes, existing).items():
        spec = changes.specs[task_id]
        task = existing.get(task_id) or Task(task_id, spec, order=place)
        if not has_begun(task):
            given_up = None if task_id in changes.wanted_again else task.given_up
            task = task.replace(spec=spec, given_up=given_up)
        elif task.spec != spec:
            too_late.append(task_id)
        wanted[task_id] = task.replace(order=place)
    ended = _ended(context, [existing[task_id] for task_id in changes.unwanted], changes.finished)
    backlog = existing | wanted | ended
    definition.check_size(sum(task.is_to_do for task in backlog.values()))
    changed = {i: task.spec for i, task in wanted.items() if task != existing.get(i)}
    order = definition.check_order(changed, {i: task.spec for i, task in existing.items()})
    if too_late:
        context.warn(f"not changed, since work has begun or is done: {short_list(too_late)}")
    to_do = (task for task in backlog.values() if task.is_to_do)
    dropped = ended.keys() - changes.finished
    if stuck := [task.id for task in to_do if not dropped.isdisjoint(task.spec.after)]:
        context.warn(f"these come after a task that is dropped: {short_list(stuck)}")
    result = _result(wanted, existing, ended, changes.skipped)
    return Plan(result, [*ended.values(), *(wanted[task_id] for task_id in order)])


def write(context: Context, planned: Plan) -> None:
    """The caller is still `editing`."""
    for task in planned.to_save:
        task_store.save(context, task)
    result, goals = planned.result, {task.id: task.spec.goal for task in planned.to_save}
    queued = (*result.added, *result.updated)
    kinds = (EventKind.QUEUED, EventKind.CLOSED, EventKind.DROPPED)
    for kind, ids in zip(kinds, (queued, result.closed, result.dropped), strict=True):
        if len(ids) == 1:
            events.append(context, kind, goals[ids[0]], task=ids[0])
        elif ids:
            events.append(context, kind, f"{count(len(ids), 'task')}: {short_list(ids)}")


def _store(context: Context, specs: dict[str, TaskSpec], *, dry_run: bool) -> Imported:
    with editing(context, dry_run=dry_run) as tasks:
        # Giving an issue's task a check keeps its issue.
        for task_id in specs.keys() & tasks.keys():
            specs[task_id] = specs[task_id].replace(issue=tasks[task_id].spec.issue)
        planned = plan(context, Changes(specs), tasks)
        if not dry_run:
            write(context, planned)
    return planned.result


def _places(changes: Changes, existing: dict[str, Task]) -> dict[str, int]:
    """New tasks go to the end of the backlog."""
    free = count_from(max((task.order or 0 for task in existing.values()), default=0) + 1)
    places = {i: (existing[i].order or 0) if i in existing else next(free) for i in changes.specs}
    if changes.sets_places:
        return dict(zip(places, sorted(places.values()), strict=True))
    return places


def _ended(context: Context, unwanted: list[Task], finished: frozenset[str]) -> dict[str, Task]:
    if under_way := [task.id for task in unwanted if task.open_attempts]:
        advice = "To stop them, use `agenthome task drop`"
        context.warn(
            f"these are no longer to do, but have begun: {short_list(under_way)}. {advice}"
        )
    idle = (task for task in unwanted if not (has_begun(task) or task.is_done))
    ended = ((t, t.replace(given_up="closed" if t.id in finished else "dropped")) for t in idle)
    return {new.id: new for old, new in ended if new != old}


def _result(
    wanted: dict[str, Task],
    existing: dict[str, Task],
    ended: dict[str, Task],
    skipped: tuple[SkippedItem, ...],
) -> Imported:
    """A task that has only moved in the queue counts as unchanged."""
    added, updated, unchanged = list[str](), list[str](), list[str]()
    for task_id, task in wanted.items():
        if task_id not in existing:
            added.append(task_id)
        elif task.replace(order=existing[task_id].order) != existing[task_id]:
            updated.append(task_id)
        else:
            unchanged.append(task_id)
    tasks = tuple(ImportedTask(t.id, t.spec.goal, t.spec.after) for t in wanted.values())
    closed = tuple(task_id for task_id, task in ended.items() if task.is_done)
    dropped = tuple(task_id for task_id, task in ended.items() if not task.is_done)
    return Imported(tuple(added), tuple(updated), tuple(unchanged), closed, dropped, skipped, tasks)


def _require_free_ids(specs: dict[str, TaskSpec], tasks: dict[str, Task]) -> None:
    known = {task.id.lower(): task for task in tasks.values()}
    for task_id in specs:
        task = known.get(task_id.lower())
        if task and not task.in_backlog:
            message = f"'{task_id}' is the id of a task that was assigned directly"
            raise InputError("duplicate_task", message, "Choose another id.")
        if task and task.id != task_id:
            message = f"'{task_id}' differs only in case from the task '{task.id}'"
            raise InputError("duplicate_task", message, "Spell it the same, or choose another id.")
