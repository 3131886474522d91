"""`task add` and `task import`. Both are safe while a run is going."""

from contextlib import nullcontext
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
from agenthome.results.imports import Imported
from agenthome.util.text import count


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
