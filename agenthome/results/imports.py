"""Importing tasks."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ImportedTask:
    """A task as an import understood it."""

    id: str
    goal: str
    after: tuple[str, ...]


@dataclass(frozen=True)
class SkippedItem:
    """An item of a list, or an issue, that is no task. `id` is the list's own, if it has one."""

    id: str | None
    title: str
    reason: str


@dataclass(frozen=True)
class Imported:
    """The ids of the tasks in a file or on a forge, by what `task import` did with them."""

    added: tuple[str, ...]
    updated: tuple[str, ...]
    unchanged: tuple[str, ...]
    closed: tuple[str, ...] = ()
    """From an earlier import. Their items have since been ticked, or their issues closed."""
    dropped: tuple[str, ...] = ()
    """From an earlier import. Their items have since been removed, or are skipped."""
    skipped: tuple[SkippedItem, ...] = ()
    tasks: tuple[ImportedTask, ...] = ()
    """Those that were added, updated or unchanged, in their order."""
