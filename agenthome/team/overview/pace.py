"""Spacing out work that must be repeated, so that it takes only a share of one core."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

_LONGEST_PAUSE = 600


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
            end = time.monotonic()
            # Any child that ends meanwhile adds all of its time, such as a land with its tests.
            used = min(_processor_seconds() - used_before, (end - start) * (os.cpu_count() or 1))
            self._next = max(start + min(used / self._share, _LONGEST_PAUSE), end + self._at_least)


def _processor_seconds() -> float:
    """For all threads, and the gits that have ended."""
    return sum(os.times()[:4])
