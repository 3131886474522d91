"""The lists that have been imported, and which task each of their items became.

Neither a path nor an id is enough to go by. Tools write each new plan to the same file, start
every list at the same id, and number the items again when one is inserted.
"""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Collection
from difflib import SequenceMatcher

from agenthome.project.context import Context
from agenthome.project.store.stored import Stored
from agenthome.util.value import Value

_SIMILAR = 0.75


class KnownItem(Value):
    label: str | None
    title: str
    place: str
    """Its parent's title, or its heading."""
    task: str | None = None
    is_withdrawn: bool = False
    """Whether an import dropped its task. The task then comes back if the item does."""
    is_gone: bool = False
    """Whether it had left the list at the latest import."""


class KnownList(Value):
    paths: tuple[str, ...] = ()
    """From the root of the repo, for a file that is in it."""
    digest: str = ""
    """Of its text, without what is ticked."""
    prefix: str = ""
    items: tuple[KnownItem, ...] = ()


LISTS = Stored(
    "task-lists.json",
    tuple[KnownList, ...],
    "Delete it. A list that you import again after that is taken for a new one.",
    field="lists",
)


def find(context: Context, known: Collection[KnownList], new: KnownList) -> KnownList | None:
    """The list that `new` is a later version of, or a copy."""
    for old in known:
        if new.paths[0] in old.paths and not _is_replaced(old, new):
            return old
    for old in known:
        has_moved = not any((context.root / path).exists() for path in old.paths)
        if old.digest == new.digest or (has_moved and _has_most_titles(old, new)):
            return old
    return None


def match(old: KnownList, new: KnownList, finished: Collection[str] = ()) -> dict[int, int]:
    """For the items of `new` that `old` has too, their index there."""
    pairs = _match_titles(old, new)
    left = {i for i, item in enumerate(old.items) if not item.is_gone} - set(pairs.values())
    by_label = {old.items[i].label: i for i in sorted(left, reverse=True)}
    for index, item in enumerate(new.items):
        # With no id, a reworded item is known by its position.
        other = by_label.get(item.label, -1) if item.label else pairs.get(index - 1, -1) + 1
        if index in pairs or other not in left:
            continue
        before = old.items[other]
        if before.task in finished:  # "Add a logout page" must not pass for "Add a login page".
            was, is_now = _words(before.title), _words(item.title)
            is_edit = was == (is_now[: len(was)] if item.label else is_now)
        else:
            is_edit = bool(item.label) or _is_similar(before.title, item.title)
        if is_edit:
            pairs[index] = other
            left.remove(other)
    return pairs


def _match_titles(old: KnownList, new: KnownList) -> dict[int, int]:
    """A title may be there several times, so the closest likeness is tried first."""
    keys: list[Callable[[KnownItem], object]] = [
        lambda item: (item.title, item.place, item.label),
        lambda item: (item.title, item.place),
        lambda item: (item.title, item.is_gone, item.label),
        lambda item: (item.title, item.is_gone),
    ]
    pairs: dict[int, int] = {}
    for key in keys:
        free, used = defaultdict[object, deque[int]](deque), set(pairs.values())
        for index, item in enumerate(old.items):
            if index not in used:
                free[key(item)].append(index)
        for index, item in enumerate(new.items):
            if index not in pairs and free[key(item)]:
                pairs[index] = free[key(item)].popleft()
    return pairs


def _is_replaced(old: KnownList, new: KnownList) -> bool:
    """Whether most of the ids, and more than one, now stand for something else."""
    pairs = match(old, new).items()
    same = sum(_is_similar(old.items[j].title, new.items[i].title) for i, j in pairs)
    return len(pairs) - same > max(same, 1)


def _has_most_titles(old: KnownList, new: KnownList) -> bool:
    present = sum(not item.is_gone for item in old.items)
    return 4 * len(_match_titles(old, new)) >= 3 * max(present, len(new.items))


def _words(title: str) -> list[str]:
    return re.findall(r"\w+", title.casefold())


def _is_similar(one: str, other: str) -> bool:
    return one in other or other in one or SequenceMatcher(None, one, other).ratio() >= _SIMILAR
