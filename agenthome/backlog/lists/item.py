"""`Item`: one entry of a list, whichever format it was read from."""

from enum import Enum, auto

from agenthome.util.value import Value


class Mark(Enum):
    """What a list says about an item, and so what becomes of those that come after it."""

    OPEN = auto()
    DONE = auto()
    PASSED_OVER = auto()
    """It is no work, and the items after it go on without it."""
    CANCELLED = auto()
    """The same, and its children are no work either."""
    HELD = auto()
    """It is no work for now, and neither are the items that depend on it."""


class Item(Value, kw_only=True):
    """Items refer to each other by their index in the list."""

    label: str | None
    """Its id, as the list has it. That may be repeated, or unfit for a task."""
    title: str
    text: str = ""
    section: tuple[str, ...] = ()
    """The headings that it is under."""
    mark: Mark = Mark.OPEN
    reason: str = ""
    """Why it is no work, if its mark says so."""
    is_optional: bool = False
    """If so, nothing waits for it."""
    parent: int | None = None
    follows: tuple[int, ...] = ()
    """The items before it in a sequence. One that is done stands for those before it in turn."""
    needs: tuple[int, ...] = ()
    """The items that it names as its dependencies."""

    @property
    def is_open(self) -> bool:
        return self.mark is Mark.OPEN


def ancestors(items: list[Item], index: int) -> list[int]:
    """The nearest comes first. The readers see to it that this ends."""
    found = []
    while (parent := items[index].parent) is not None:
        found.append(index := parent)
    return found


def goal(items: list[Item], index: int, source: str | None) -> str:
    """An item's own text, and what its parents say, since a worker sees only this one task."""
    item, parents = items[index], [items[i] for i in reversed(ancestors(items, index))]
    parts = [item.title, item.text]
    if place := [*(parents[0] if parents else item).section, *(p.title for p in parents)]:
        parts.append(f"This is one task of: {' > '.join(place)}")
    for parent in (parent for parent in parents if parent.text):
        parts += [f'Background, from "{parent.title}":', parent.text]
    if source:
        parts.append(f"It comes from the list in {source}, whose other tasks are not yours.")
    return "\n\n".join(filter(None, parts))
