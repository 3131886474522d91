"""Which items of a list are work, and which tasks each one must wait for."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter

from agenthome.backlog.lists import limits
from agenthome.backlog.lists.item import Item, Mark, ancestors
from agenthome.errors import InputError, short_list
from agenthome.project.task import Task

# An item is two steps in the graph, so that its children can come between them.
_START, _END = 0, 1
_Step = tuple[int, int]


class Order:
    def __init__(self, items: list[Item]) -> None:
        self._items = items
        self._children: dict[int | None, list[int]] = defaultdict(list)
        for index, item in enumerate(items):
            self._children[item.parent].append(index)
        # An item whose children are all optional has the real work itself.
        self._parents = {item.parent for item in items if not item.is_optional}
        limits.check(sum(len(item.follows) + len(item.needs) for item in items), "dependencies")
        self._needs = [self._needs_of(index) for index in range(len(items))]
        self._steps = self._sorted_steps()
        self.skipped: dict[int, str] = {}
        """Why an item is no work, by its index."""
        self._find_skipped()

    def after(self, ids: Mapping[int, str], begun: Mapping[int, Task]) -> dict[int, list[str]]:
        """What each task waits for. `ids` has the work, and the items that have been worked on.

        A task that has `begun` cannot wait for an item that was put before it since. The tasks
        after it then wait for that item themselves.
        """
        waits: dict[_Step, dict[str, None]] = {}
        links = 0
        for index, end in self._steps:
            before = self._before((index, end))
            found = dict.fromkeys(task_id for step in before for task_id in waits[step])
            if end and index in ids and not self._items[index].is_optional:
                covered = begun[index].spec.after if index in begun else found
                found = dict.fromkeys([*(i for i in found if i not in covered), ids[index]])
            waits[index, end] = found
            links += len(found)
            limits.check(links, "dependencies")
        return {index: list(waits[index, _START]) for index in ids}

    def _before(self, step: _Step) -> list[_Step]:
        index, end = step
        item = self._items[index]
        if end and index in self._parents:
            children = self._children[index]
            followed = {other for child in children for other in self._items[child].follows}
            return [(child, _END) for child in children if child not in followed]
        if end:
            return [(index, _START)]
        steps = [(other, _END) for other in (*item.follows, *self._needs[index])]
        if item.parent is not None and not item.follows:
            steps.append((item.parent, _START if item.parent in self._parents else _END))
        return steps

    def _needs_of(self, index: int) -> list[int]:
        """A parent is over when its children are, so neither can wait for the other."""
        items = self._items
        has_work = any(items[child].is_open for child in self._children.get(index, ()))
        if items[index].mark is Mark.DONE and not has_work:
            return []
        above = (index, *ancestors(items, index))
        others = (other for other in items[index].needs if other not in above)
        return [other for other in others if index not in ancestors(items, other)]

    def _sorted_steps(self) -> list[_Step]:
        steps = ((index, end) for index in range(len(self._items)) for end in (_START, _END))
        try:
            return list(TopologicalSorter({s: self._before(s) for s in steps}).static_order())
        except CycleError as error:
            names = short_list(dict.fromkeys(self._name(i) for i, _ in error.args[1]), 20)
            hint = "Take one of them out of another's dependencies."
            raise InputError("cycle", f"these tasks wait for each other: {names}", hint) from None

    def _find_skipped(self) -> None:
        """An item that is held holds its children too, and those that name it."""
        held_by: dict[_Step, int | None] = {}
        for index, end in self._steps:
            item = self._items[index]
            steps = [(other, _END) for other in self._needs[index]]
            if end:
                steps = self._before((index, end))
            elif item.parent is not None:
                steps.append((item.parent, _START))
            holder = index if item.mark is Mark.HELD else _first(held_by[step] for step in steps)
            held_by[index, end] = None if item.mark is Mark.DONE else holder
            if not end and (reason := self._why_skipped(index, holder)):
                self.skipped[index] = reason

    def _why_skipped(self, index: int, holder: int | None) -> str | None:
        items = self._items
        if not items[index].is_open:
            return items[index].reason
        if index in self._parents:
            return "it is a parent"
        if holder is not None:
            return f"it waits for {self._name(holder)}, and {items[holder].reason}"
        for parent in ancestors(items, index):
            if items[parent].mark is Mark.CANCELLED:
                return f"it is part of {self._name(parent)}, and {items[parent].reason}"
        return None

    def _name(self, index: int) -> str:
        return self._items[index].label or f"'{self._items[index].title:.40}'"


def _first(holders: Iterable[int | None]) -> int | None:
    return next((holder for holder in holders if holder is not None), None)
