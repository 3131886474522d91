"""Spacing out work that must be repeated, so that it takes only a share of one core."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager


class Pace:
    def __init__(self, share: float, at_least: float = 0) -> None:
        """`at_least` is the shortest pause, in seconds."""
        self._share, self._at_least, self._next = share, at_least, 0.0

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._next

    @contextmanager
    def turn(self) -> Iterator[None]:
        start, used_before = time.monotonic(), _processor_seconds()
        try:
            yield
        finally:
            used = _processor_seconds() - used_before
            self._next = max(start + used / self._share, time.monotonic() + self._at_least)


def _processor_seconds() -> float:
    """For all threads, and the gits that have ended."""
    return sum(os.times()[:4])
