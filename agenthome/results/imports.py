"""Importing tasks."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Imported:
    """The ids of the tasks in a backlog file, by what `task import` did with them."""

    added: tuple[str, ...]
    updated: tuple[str, ...]
    unchanged: tuple[str, ...]
