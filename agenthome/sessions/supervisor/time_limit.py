"""Ending a launch at its timeout, whether or not the command that started it is still there."""

import threading
from collections.abc import Callable

_RETRY_SECONDS = 0.25


class TimeLimit:
    """This has its own thread, since the supervisor's loop can wait for tmux or for a lock."""

    def __init__(self, seconds: float | None, stop_processes: Callable[[], None]) -> None:
        self._seconds, self._stop_processes = seconds, stop_processes
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._enforce, args=[seconds], daemon=True)
        self.has_passed = False

    def __enter__(self) -> None:
        if self._seconds is not None:
            self._thread.start()

    def __exit__(self, *_: object) -> None:
        """What the runtime has left running is stopped too, since nothing would time it later."""
        if self._seconds is not None:
            self._ended.set()
            self._thread.join()
            self._stop_processes()

    def _enforce(self, seconds: float) -> None:
        seconds = min(seconds, threading.TIMEOUT_MAX)
        # The runtime may be between two turns, with nothing to stop, so this goes on to the end.
        while not self._ended.wait(seconds):
            self.has_passed, seconds = True, _RETRY_SECONDS
            self._stop_processes()
