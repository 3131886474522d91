"""The JSON of other tools, such as task-master, Ralph and beads.

They differ mostly in the names of their keys, so one reader takes them all.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from agenthome.backlog.lists import limits
from agenthome.backlog.lists.item import Item, Mark
from agenthome.errors import invalid_file, short_list
from agenthome.project.config import load
from agenthome.project.context import Context

Entry = dict[str, Any]

# Keys are compared in lower case, and without punctuation.
_LISTS = ("task", "tasks", "userstories", "stories", "features", "issues", "items", "todos")
_TITLES = ("title", "name", "subject", "summary", "task", "content", "text", "description")
_TEXTS = ("description", "body", "details", "design", "acceptancecriteria", "teststrategy", "notes")
_DEPENDENCIES = ("dependencies", "dependson", "blockedby", "deps", "after")
_FINISHED = ("passes", "done", "completed", "complete")
_CHILDREN = ("subtasks", "children")
_NOT_TEXT = re.compile(
    r"(created|updated|closed|completed|deleted|due)(at|by)|.*status|state|labels|tags|assignee"
    r"|owner|expansionprompt|closereason|" + "|".join((*_DEPENDENCIES, *_CHILDREN))
)
_STATUSES = {
    **dict.fromkeys(("", "open", "pending", "todo", "new", "ready", "backlog"), Mark.OPEN),
    **dict.fromkeys(("planned", "notstarted", "inprogress", "doing", "failed"), Mark.OPEN),
    **dict.fromkeys(("done", "completed", "complete", "closed", "passed", "resolved"), Mark.DONE),
    **dict.fromkeys(("cancelled", "canceled", "skipped", "wontfix", "tombstone"), Mark.CANCELLED),
}


def lists_in(text: str, path: Path) -> dict[str, list[Entry]]:
    """The entries, by the name of their list. Only task-master has several lists in a file."""
    if path.suffix.lower() == ".json":
        data = load.parse(text, ".json", path)
    else:
        lines = [pair for pair in enumerate(text.split("\n"), 1) if pair[1].strip()]
        limits.check(len(lines), "items")
        data = [load.parse(line, ".json", f"{path}, line {number}") for number, line in lines]
    found = {"": _entries_in(data)}
    if not found[""] and isinstance(data, dict):
        found = {name: _entries_in(part) for name, part in data.items() if isinstance(part, dict)}
    if not any(found.values()):
        hint = 'Give a list of objects that each have a "title" or a "goal", alone or as "tasks".'
        raise invalid_file(path, "has no list of tasks", hint)
    return {name: _objects(entries, path) for name, entries in found.items() if entries}


def has_our_shape(entries: list[Entry]) -> bool:
    return any("goal" in entry and "title" not in entry for entry in entries)


def read(context: Context, lists: dict[str, list[Entry]], path: Path) -> list[Item]:
    items: list[Item] = []
    for name, entries in lists.items():
        prefix = "" if len(lists) == 1 or name == "master" else f"{name}-"
        reader = _Reader(path, prefix, len(items))
        items += reader.read(entries)
        if reader.unknown:
            context.warn(f"these dependencies name no item: {short_list(reader.unknown)}")
    return items


def _entries_in(data: object) -> list[Any]:
    if isinstance(data, dict):
        fields = _plain_keys(data)
        return next((fields[k] for k in _LISTS if fields.get(k) and type(fields[k]) is list), [])
    return data if isinstance(data, list) else []


def _objects(entries: list[Any], path: Path) -> list[Entry]:
    """A bare string is a title."""
    limits.check(len(entries), "items")
    for number, entry in enumerate(entries, 1):
        if not isinstance(entry, dict | str):
            raise invalid_file(f"{path}, task {number}", f"must be an object, not {entry!r:.40}")
    return [{"title": entry} if isinstance(entry, str) else entry for entry in entries]


class _Reader:
    """Reads one list, whose first item has the index `start` among those of the file."""

    def __init__(self, path: Path, prefix: str, start: int) -> None:
        self.unknown: list[str] = []
        self._path, self._prefix, self._start = path, prefix, start
        self._links = 0
        self._items: dict[int, Item] = {}
        self._fields: dict[int, Entry] = {}
        self._by_label: dict[str | None, list[int]] = defaultdict(list)

    def read(self, entries: list[Entry]) -> list[Item]:
        self._add_siblings(entries, None)
        for index in self._items:
            self._link(index)
        return list(self._items.values())

    def _add_siblings(self, entries: list[Entry], parent: int | None) -> None:
        """They are a sequence, unless they have a way to name their dependencies."""
        every = [_plain_keys(entry) for entry in entries]
        pairs = sorted(zip(entries, every, strict=True), key=lambda pair: _priority(pair[1]))
        has_graph = any(fields.keys() & {*_DEPENDENCIES, "issuetype"} for fields in every)
        added = [self._add(entry, fields, parent) for entry, fields in pairs]
        for before, index in () if has_graph else pairwise(added):
            self._items[index] = self._items[index].replace(follows=(before,))

    def _add(self, entry: Entry, fields: Entry, parent: int | None) -> int:
        index, label = self._start + len(self._items), self._label(fields.get("id"), parent)
        limits.check(index + 1, "items")
        key = next((k for k in _TITLES if type(fields.get(k)) is str and fields[k].strip()), None)
        mark, reason = _mark(fields)
        if key is None and mark is Mark.OPEN:
            where = f"{self._path}, task {label or len(self._items) + 1}"
            raise invalid_file(where, "has no title", 'Give it a "title" or a "description".')
        title, _, more = _as_text(fields.get(key or "")).partition("\n")
        text = "\n\n".join(filter(None, [more.strip(), *_texts(entry, but=key)]))
        item = Item(label=label, title=title, text=text, mark=mark, reason=reason, parent=parent)
        self._items[index], self._fields[index] = item, fields
        self._by_label[label].append(index)
        for children in (fields[k] for k in _CHILDREN if isinstance(fields.get(k), list)):
            self._add_siblings(_objects(children, self._path), index)
        return index

    def _label(self, written: object, parent: int | None) -> str | None:
        """A subtask's number counts within its parent."""
        if isinstance(written, float) and written.is_integer():
            written = int(written)
        if written is None or not (label := str(written).strip()):
            return None
        outer = None if parent is None else self._items[parent].label
        if outer and label.isdecimal():
            return f"{outer}.{label}"
        return f"{self._prefix}{label}"

    def _link(self, index: int) -> None:
        item, needs = self._items[index], list[int]()
        parents = self._by_label.get((item.label or "").rpartition(".")[0], [])
        for kind, written in _dependencies(self._fields[index]):
            sibling = self._by_label.get(self._label(written, item.parent) or "", [])
            sibling = [other for other in sibling if other != index]
            found = sibling or self._by_label.get(self._label(written, None) or "", [])
            if kind == "parent-child":
                parents = found
            elif kind == "blocks":
                needs += found
                self._links += len(found)
                limits.check(self._links, "dependencies")
                if not found and item.is_open:
                    self.unknown.append(f"{written} (of {item.label or item.title})")
        parent = item.parent
        if parent is None and parents:
            parent = self._checked_parent(index, parents[0])
        self._items[index] = item.replace(needs=tuple(needs), parent=parent)

    def _checked_parent(self, index: int, parent: int) -> int:
        above: int | None = parent
        for _ in range(load.MAX_DEPTH):
            if above is None:
                return parent
            if above == index:
                break
            above = self._items[above].parent
        why = f"is its own parent, or is nested more than {load.MAX_DEPTH} levels deep"
        raise invalid_file(f"{self._path}, task {self._items[index].label}", why)


def _priority(fields: Entry) -> float:
    """The lowest number is first. A word, such as `high`, says nothing about the order."""
    number = re.fullmatch(r"[Pp]?(-?\d{1,9}(?:\.\d+)?)", str(fields.get("priority")).strip())
    return float(number[1]) if number else math.inf


def _dependencies(fields: Entry) -> Iterator[tuple[str, object]]:
    """Each one's kind and id. Only beads has kinds."""
    for value in (fields[key] for key in _DEPENDENCIES if fields.get(key) not in (None, "")):
        for one in value if isinstance(value, list) else re.split(r"\s*,\s*", str(value)):
            if isinstance(one, dict):
                kind = one.get("type") or one.get("dependency_type") or "blocks"
                yield kind, one.get("depends_on_id", one.get("id"))
            else:
                yield "blocks", one


def _mark(fields: Entry) -> tuple[Mark, str]:
    """A status that we do not know, such as `deferred` or `review`, holds the item back."""
    for key in _FINISHED:
        if str(fields.get(key)).lower() in ("true", "1", "yes"):
            return Mark.DONE, "it is done"
    status = str(fields.get("status") or fields.get("state") or "").strip()
    mark = _STATUSES.get(_plain(status), Mark.HELD)
    if _plain(status) == "blocked" and any(kind == "blocks" for kind, _ in _dependencies(fields)):
        mark = Mark.OPEN
    if mark is Mark.OPEN and fields.get("issuetype") == "epic":
        return Mark.PASSED_OVER, "it is an epic"
    return mark, "" if mark is Mark.OPEN else f"its status is {status:.40}"


def _texts(entry: Entry, but: str | None) -> Iterator[str]:
    """The usual fields, and then any other that has prose or a list of words."""
    keys = {_plain(key): key for key in entry}
    for plain in dict.fromkeys((*_TEXTS, *sorted(keys))):
        if plain not in keys or plain == but or _NOT_TEXT.fullmatch(plain):
            continue
        value = entry[keys[plain]]
        text = _as_text(value)
        if text and plain in ("description", "body"):
            yield text
        elif text and (plain in _TEXTS or isinstance(value, list) or " " in text):
            words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", keys[plain])
            yield f"{words.capitalize()}:\n{text}"


def _as_text(value: object) -> str:
    if isinstance(value, list):
        return "\n".join(f"- {text}" for text in map(_as_text, value) if text)
    if isinstance(value, dict):
        return "; ".join(f"{key}: {text}" for key in value if (text := _as_text(value[key])))
    return value.replace("\r\n", "\n").strip() if isinstance(value, str) else ""


def _plain_keys(entry: Entry) -> Entry:
    return {_plain(key): value for key, value in entry.items()}


def _plain(word: str) -> str:
    return re.sub(r"[-_\s.]", "", word.lower())
