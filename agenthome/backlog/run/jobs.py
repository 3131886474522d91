"""The steps that are under way in threads, and the agents whose last step failed."""

import math
import queue
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from agenthome.backlog.run.worker import Worker
from agenthome.backlog.run.world import Do
from agenthome.errors import AgenthomeError, Fault, disk_errors
from agenthome.project.context import Context
from agenthome.util import parallel

Errors = Mapping[str, AgenthomeError]

_SECONDS_BEFORE_RETRY = (2, 20, 120)


class Jobs:
    """An agent is in one job at a time."""

    def __init__(self, context: Context) -> None:
        """Errors are recorded through `context`, since a step's may have broken settings."""
        self._context = context
        self.running: dict[str, Do] = {}
        self._ended = queue.SimpleQueue[tuple[list[str], Errors] | BaseException]()
        self._failures = Counter[str]()
        self._held: dict[str, tuple[Do, float]] = {}

    def held(self) -> dict[str, Do]:
        now = time.monotonic()
        self._held = {name: (do, until) for name, (do, until) in self._held.items() if until > now}
        return {name: do for name, (do, _) in self._held.items()}

    @property
    def has_work(self) -> bool:
        """Whether a job is running, or a failed one will be tried again."""
        return bool(self.running) or any(until != math.inf for _, until in self._held.values())

    def start(self, do: Do, work: Callable[..., Errors | None], *workers: Worker) -> None:
        """Call `work` with the workers. It raises an error for all, or returns those of some."""
        names = [worker.name for worker in workers] or [do.name]

        def run() -> None:
            try:
                self._ended.put((names, self._errors_of(work, workers)))
            except BaseException as error:
                self._ended.put(error)

        for name in names:
            self.running[name] = do
            self._held.pop(name, None)
        # Ctrl-C must not wait for a check. Every step is safe to kill.
        parallel.in_thread(run)

    def wait(self, seconds: float) -> bool:
        """Returns whether a job has ended in that time."""
        try:
            ended = self._ended.get(timeout=seconds)
        except queue.Empty:
            return False
        if isinstance(ended, BaseException):
            raise ended
        names, errors = ended
        for name in names:
            do = self.running.pop(name)
            if name in errors:
                self._hold(name, do, errors[name])
            else:
                del self._failures[name]
        return True

    def _hold(self, name: str, do: Do, error: AgenthomeError) -> None:
        """An error that will not pass by itself holds the agent until the next run."""
        may_pass = error.fault is Fault.PASSING
        delays = _SECONDS_BEFORE_RETRY[self._failures[name] :] if may_pass else ()
        self._failures[name] += 1
        self._held[name] = do, time.monotonic() + next(iter(delays), math.inf)

    def _errors_of(self, work: Callable[..., Errors | None], workers: Sequence[Worker]) -> Errors:
        try:
            with disk_errors():
                errors = work(*workers) or {}
        except AgenthomeError as error:
            errors = {worker.name: error for worker in workers}
        for worker in workers:
            if worker.name in errors:
                worker.replace(context=self._context).held_up(errors[worker.name])
        return errors
