"""Running one function for many agents at once. Git does the real work, so threads are enough."""

import os
from collections.abc import Callable, Sequence
from typing import TypeVar

from agenthome.util import futures

A = TypeVar("A")
B = TypeVar("B")


def each(work: Callable[[A], B], items: Sequence[A]) -> list[B]:
    """Call `work` on each item, and return the results in order.

    A failure does not stop the other calls. The first failure is raised at the end.
    """
    if len(items) < 2:
        return [work(item) for item in items]
    pool = futures.ThreadPoolExecutor(min(16, (os.cpu_count() or 1) + 2))
    try:
        running = [pool.submit(work, item) for item in items]
        futures.wait(running)
        return [future.result() for future in running]
    finally:
        pool.shutdown(cancel_futures=True)
