"""Doing the same for many agents at once. The work is git's, so threads are enough."""

import os
from collections.abc import Callable, Sequence
from typing import TypeVar

A = TypeVar("A")
B = TypeVar("B")


def each(work: Callable[[A], B], items: Sequence[A]) -> list[B]:
    """Results in order. A failure does not stop the others; the first is raised at the end."""
    if len(items) < 2:
        return [work(item) for item in items]
    from concurrent.futures import ThreadPoolExecutor, wait

    pool = ThreadPoolExecutor(min(16, (os.cpu_count() or 1) + 2))
    try:
        futures = [pool.submit(work, item) for item in items]
        wait(futures)
        return [future.result() for future in futures]
    finally:
        pool.shutdown(cancel_futures=True)
