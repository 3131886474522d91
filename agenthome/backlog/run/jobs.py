"""The steps that are under way in threads, and the agents whose last step failed."""

import math
import queue
import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from agenthome.errors import AgenthomeError, Fault, disk_errors
from agenthome.util.value import Value

Errors = Mapping[str, AgenthomeError]

_SECONDS_BEFORE_RETRY = (2, 20, 120)


class _Ended(Value):
    names: Sequence[str]
    result: Errors | BaseException


class Jobs:
    """A job has names, usually of agents. A name is in one job at a time."""

    def __init__(self) -> None:
        self.running: dict[str, str] = {}
        """What is being done, by name."""
        self._ended = queue.SimpleQueue[_Ended]()
        self._failures = Counter[str]()
        self._held_until: dict[str, float] = {}

    def busy(self) -> set[str]:
        now = time.monotonic()
        self._held_until = {name: until for name, until in self._held_until.items() if until > now}
        return {*self.running, *self._held_until}

    @property
    def has_work(self) -> bool:
        """Whether a job is running, or a failed one will be tried again."""
        return bool(self.running) or any(until != math.inf for until in self._held_until.values())

    def start(self, names: Sequence[str], doing: str, work: Callable[[], Errors | None]) -> None:
        def run() -> None:
            try:
                with disk_errors():
                    self._ended.put(_Ended(names, work() or {}))
            except BaseException as error:
                self._ended.put(_Ended(names, error))

        self.running |= dict.fromkeys(names, doing)
        # Ctrl-C must not wait for a check. Every step is safe to kill.
        threading.Thread(target=run, daemon=True).start()

    def wait(self, seconds: float) -> Errors | None:
        """Wait for a job to end, and return its errors by name. None if no job has ended."""
        try:
            ended = self._ended.get(timeout=seconds)
        except queue.Empty:
            return None
        errors = ended.result
        if isinstance(errors, AgenthomeError):
            errors = dict.fromkeys(ended.names, errors)
        if isinstance(errors, BaseException):
            raise errors
        for name in ended.names:
            del self.running[name]
            if name in errors:
                self._hold(name, errors[name])
            else:
                del self._failures[name]
        return errors

    def _hold(self, name: str, error: AgenthomeError) -> None:
        """An error that will not pass by itself holds the agent until the next run."""
        may_pass = error.fault is Fault.PASSING
        delays = _SECONDS_BEFORE_RETRY[self._failures[name] :] if may_pass else ()
        self._failures[name] += 1
        self._held_until[name] = time.monotonic() + next(iter(delays), math.inf)
