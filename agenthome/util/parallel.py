"""Doing the same for many agents at once. The work is git's, so threads are enough."""

import os
from collections.abc import Callable, Sequence
from typing import TypeVar

from agenthome.util import futures

A = TypeVar("A")
B = TypeVar("B")


def each(work: Callable[[A], B], items: Sequence[A]) -> list[B]:
    """Results in order. A failure does not stop the others; the first is raised at the end."""
    if len(items) < 2:
        return [work(item) for item in items]
    pool = futures.ThreadPoolExecutor(min(16, (os.cpu_count() or 1) + 2))
    try:
        running = [pool.submit(work, item) for item in items]
        futures.wait(running)
        return [future.result() for future in running]
    finally:
        pool.shutdown(cancel_futures=True)
