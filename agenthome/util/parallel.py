"""Working side by side, and waiting. Git does the real work, so threads are enough."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TypeVar

from agenthome.errors import AgenthomeError

A = TypeVar("A")
B = TypeVar("B")


def in_thread(work: Callable[..., object], *args: object) -> threading.Thread:
    """Start `work` in a thread that does not keep the program from ending."""
    thread = threading.Thread(target=work, args=args, daemon=True)
    thread.start()
    return thread


def wait_for(probe: Callable[[], A], seconds: float, pause: float = 0.02) -> A:
    """Call `probe` until its answer is true, or the time is up. Returns its last answer."""
    deadline = time.monotonic() + seconds
    while not (answer := probe()) and time.monotonic() < deadline:
        time.sleep(pause)
    return answer


@contextmanager
def repeating(work: Callable[[], object], seconds: float) -> Iterator[None]:
    """Keep calling `work` in a thread, so that nothing waits for it. Its errors are dropped."""
    ended = threading.Event()

    def repeat() -> None:
        while not ended.is_set():
            with suppress(AgenthomeError, OSError):
                work()
            ended.wait(seconds)

    in_thread(repeat)
    try:
        yield
    finally:
        ended.set()


def each(work: Callable[[A], B], items: Sequence[A]) -> list[B]:
    """Call `work` on each item, and return the results in order.

    A failure does not stop the other calls. The first failure is raised at the end.
    """
    if len(items) < 2:
        return [work(item) for item in items]
    from concurrent import futures

    pool = futures.ThreadPoolExecutor(min(16, (os.cpu_count() or 1) + 2))
    try:
        running = [pool.submit(work, item) for item in items]
        futures.wait(running)
        return [future.result() for future in running]
    finally:
        pool.shutdown(cancel_futures=True)
