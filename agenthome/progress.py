"""Telling the caller what a command is doing, as it runs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Event:
    """Progress: a `step` begins, a `note` or a `warning`, or a line of a command's `output`."""

    kind: Literal["step", "note", "warning", "output"]
    message: str
    agent: str | None = None


Progress = Callable[[Event], object]
