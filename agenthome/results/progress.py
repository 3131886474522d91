"""Telling the caller what a command is doing, as it runs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Event:
    """Progress: a `step` begins, a `note` or a `warning`, or a line of a command's `output`.

    A run also gives `task`, each time that something happens to one of its tasks.
    """

    kind: Literal["step", "note", "warning", "output", "task"]
    message: str
    agent: str | None = None
    is_temporary: bool = False
    """Whether it is about a wait, and so says nothing once the call has ended."""


Progress = Callable[[Event], object]
