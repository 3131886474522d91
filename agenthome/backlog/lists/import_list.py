"""Bringing the backlog into line with a list's items."""

import hashlib
import os
from pathlib import Path

from agenthome.backlog import add_tasks, definition
from agenthome.backlog.add_tasks import Changes, Plan
from agenthome.backlog.lists import item, known
from agenthome.backlog.lists.item import Item, Mark
from agenthome.backlog.lists.known import KnownItem, KnownList
from agenthome.backlog.lists.order import Order
from agenthome.backlog.lists.task_ids import FreeIds
from agenthome.errors import InputError, invalid_file
from agenthome.project.context import Context
from agenthome.project.store import secrets
from agenthome.project.task import Task, TaskSpec
from agenthome.results.imports import Imported, SkippedItem
from agenthome.tasks import assign, limits
from agenthome.util.text import cut

_MAX_TITLE = 200
_MAX_GOALS = 64 << 20  # Each child's goal repeats its parents' text.


def import_items(context: Context, items: list[Item], path: Path, *, dry_run: bool) -> Imported:
    hidden = secrets.of_team(context.store) | secrets.in_environment(os.environ)
    items = [_masked(one, hidden) for one in items]
    order = Order(items)
    definition.check_size(len(items) - len(order.skipped))
    with add_tasks.editing(context, dry_run=dry_run) as tasks:
        lists = known.LISTS.load(context.store) or ()
        new = _as_known(context, items, path)
        old = known.find(context, lists, new)
        # An import that was killed has claimed ids for tasks that it has yet to write.
        claimed = (one.task for other in lists for one in other.items if one.task)
        free = FreeIds([*tasks, *claimed])
        if old is None:
            labels = [one.label for one in items if one.label]
            old = KnownList(prefix=free.prefix_for(labels, path))
            if old.prefix:
                context.note(f"other tasks have this list's ids, so these start with {old.prefix}")
        new = _with_task_ids(old, new, order, tasks, free)
        changes = _changes(items, order, new, tasks, _source(context, new))
        changes = changes.replace(
            specs={i: assign.checked(spec, hidden) for i, spec in changes.specs.items()}
        )
        plan = add_tasks.plan(context, changes, tasks)
        if not dry_run:
            others = [_without_path(other, new.paths[0]) for other in lists if other is not old]
            _write(context, plan, others, new)
    return plan.result


def _write(context: Context, plan: Plan, others: list[KnownList], new: KnownList) -> None:
    """The list is stored first, so that the next import can finish one that was killed."""

    def remember(withdrawn: set[str | None]) -> None:
        marked = tuple(one.replace(is_withdrawn=one.task in withdrawn) for one in new.items)
        known.LISTS.save(context.store, (*others, new.replace(items=marked)))

    withdrawn = {one.task for one in new.items if one.is_withdrawn}.union(
        plan.result.closed, plan.result.dropped
    )
    remember(withdrawn)
    add_tasks.write(context, plan)
    if back := withdrawn.intersection(task.id for task in plan.result.tasks):
        remember(withdrawn - back)


def _masked(one: Item, hidden: dict[str, str]) -> Item:
    """A title may become an id, and is stored with its heading."""
    section = tuple(secrets.mask(heading, hidden) for heading in one.section)
    return one.replace(title=secrets.mask(one.title, hidden), section=section)


def _as_known(context: Context, items: list[Item], path: Path) -> KnownList:
    def place(one: Item) -> str:
        if one.parent is not None:
            return items[one.parent].title
        return one.section[-1] if one.section else ""

    text = ascii([(one.label, one.title, one.text, one.section) for one in items])
    where = path.relative_to(context.root) if path.is_relative_to(context.root) else path
    entries = (KnownItem(one.label, _key(one.title), _key(place(one))) for one in items)
    return KnownList((str(where),), hashlib.sha256(text.encode()).hexdigest(), "", tuple(entries))


def _key(title: str) -> str:
    return " ".join(title[: 2 * _MAX_TITLE].split())[:_MAX_TITLE]


def _with_task_ids(
    old: KnownList, new: KnownList, order: Order, tasks: dict[str, Task], free: FreeIds
) -> KnownList:
    """An item keeps the task that it has. Those that have left the list come last."""
    pairs = known.match(old, new, {task.id for task in tasks.values() if task.is_done})
    entries = []
    for index, entry in enumerate(new.items):
        if index in pairs:
            before = old.items[pairs[index]]
            entry = entry.replace(task=before.task, is_withdrawn=before.is_withdrawn)
        if entry.task is None and index not in order.skipped:
            entry = entry.replace(task=free.take(old.prefix, entry.label, entry.title))
        entries.append(entry)
    matched = set(pairs.values())
    gone = (one for index, one in enumerate(old.items) if index not in matched and one.task)
    entries += [one.replace(is_gone=True) for one in gone]
    paths = tuple(dict.fromkeys((*new.paths, *old.paths)))
    return new.replace(paths=paths, prefix=old.prefix, items=tuple(entries))


def _source(context: Context, new: KnownList) -> str | None:
    """Where a worker can find the list. A copy of it changes nothing."""
    inside = (path for path in sorted(new.paths) if not Path(path).is_absolute())
    return next((path for path in inside if (context.root / path).exists()), None)


def _changes(
    items: list[Item], order: Order, new: KnownList, tasks: dict[str, Task], source: str | None
) -> Changes:
    every = {index: one.task for index, one in enumerate(new.items) if one.task}
    work = {i: every[i] for i in range(len(items)) if i not in order.skipped}
    stored = {index: tasks[task_id] for index, task_id in every.items() if task_id in tasks}
    begun = {index: task for index, task in stored.items() if add_tasks.has_begun(task)}
    # Ticking the box of a task that has landed changes nothing for those after it.
    landed = {i: t.id for i, t in begun.items() if t.winner and i < len(items)}
    ticked = {i: task_id for i, task_id in landed.items() if items[i].mark is Mark.DONE}
    after, ours = order.after(work | ticked, begun), set(every.values())
    specs, size = {}, 0
    for index, task_id in work.items():
        # Its checks and the like, and its order among other tasks, may have been added since.
        spec = stored[index].spec if index in stored else TaskSpec("")
        if index not in begun:
            spec = spec.replace(after=(*after[index], *(i for i in spec.after if i not in ours)))
        specs[task_id] = spec.replace(goal=item.goal(items, index, source))
        try:
            limits.check(specs[task_id])
        except InputError as error:
            with_parents = "" if items[index].parent is None else ", with its parents' text"
            item_name = f"'{cut(items[index].title, 60)}'{with_parents}"
            error.message = f"{new.paths[0]}, item {item_name}: {error.message}"
            raise
        if (size := size + len(specs[task_id].goal)) > _MAX_GOALS:
            why = f"its goals, with their parents' text, come to more than {_MAX_GOALS >> 20} MiB"
            raise invalid_file(new.paths[0], why, "Import it in parts.")
    skipped = sorted(order.skipped.items())
    return Changes(
        specs,
        skipped=tuple(SkippedItem(items[i].label, items[i].title, why) for i, why in skipped),
        unwanted=tuple(task.id for index, task in stored.items() if index not in work),
        finished=frozenset(
            every[i] for i, _ in skipped if i in every and items[i].mark is Mark.DONE
        ),
        wanted_again=frozenset(work[index] for index in work if new.items[index].is_withdrawn),
        sets_places=True,
    )


def _without_path(other: KnownList, path: str) -> KnownList:
    return other.replace(paths=tuple(kept for kept in other.paths if kept != path))
