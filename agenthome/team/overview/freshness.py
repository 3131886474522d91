"""Knowing when to read something again: when its files have changed, or when it can be afforded.

agenthome and git both write a file by renaming a new one into place. So the time of a folder
changes whenever a file in it does.
"""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

Stamp = tuple[object, ...]

# A second change within one tick of the filesystem's clock leaves the same time. So a stamp also
# changes once more, when its files have been quiet for this long.
_SETTLE_NANOSECONDS = 1_000_000_000
_LONGEST_PAUSE = 600


def stamp(paths: Iterable[str | os.PathLike[str]], pids: Iterable[int] = ()) -> Stamp:
    """A value that changes with these files, and when one of these processes is killed."""
    times = [_modified(path) for path in paths]
    is_settled = time.time_ns() - max(times) > _SETTLE_NANOSECONDS
    return (*times, *map(_exists, pids), is_settled)


def _modified(path: str | os.PathLike[str]) -> int:
    try:
        return os.stat(path).st_mtime_ns
    except OSError:
        return 0


def _exists(pid: int) -> bool:
    """psutil's check also reads a file, which would triple the cost of a stamp."""
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True


class Pace:
    """Spaces out work that must be repeated, so that it takes only a share of one core."""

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
