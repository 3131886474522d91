"""The checkpoints that a supervisor takes: at the start, at the end of a turn, and on a timer."""

import queue
import resource
import time
from collections.abc import Callable
from contextlib import suppress

from agenthome.project.agent import Agent
from agenthome.project.store import records
from agenthome.saving.checkpoints import state, take
from agenthome.util import parallel

SECONDS = 30
# Looking at a large worktree is not free, so a team's idle agents share this much of one core.
_SHARE_FOR_IDLE_AGENTS = 0.005
_MAX_IDLE_SECONDS = 900


class Checkpointer:
    """It has a thread, so that the supervisor never waits for git."""

    def __init__(
        self, agent: Agent, guarded: Callable[..., None], is_idle_since: Callable[[float], bool]
    ) -> None:
        self._agent, self._guarded, self._is_idle_since = agent, guarded, is_idle_since
        self._reasons: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._latest: str | None = None
        self._looked = self._idle_until = 0.0

    def start(self) -> None:
        self._reasons.put(state.START)
        self._thread = parallel.in_thread(self._run)

    def turn_ended(self) -> None:
        self._reasons.put(state.TURN_END)

    def finish(self) -> None:
        """Take the last one, and wait for it."""
        self.turn_ended()
        self._reasons.put(None)
        self._thread.join(SECONDS)

    def _run(self) -> None:
        while reason := self._next_reason():
            if self._agent.has_worktree:
                self._guarded(self._take, reason)

    def _next_reason(self) -> str | None:
        while True:
            with suppress(queue.Empty):
                return self._reasons.get(timeout=SECONDS)
            if time.time() >= self._idle_until or not self._is_idle_since(self._looked):
                return state.TIMER

    def _take(self, reason: str) -> None:
        self._looked, self._idle_until, used = time.time(), 0.0, _processor_seconds()
        earlier, self._latest = self._latest, take.take(self._agent, reason).id
        if earlier == self._latest:
            team_cost = (_processor_seconds() - used) * len(records.names(self._agent.store))
            pause = min(team_cost / _SHARE_FOR_IDLE_AGENTS, _MAX_IDLE_SECONDS)
            self._idle_until = self._looked + pause


def _processor_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.thread_time() + children.ru_utime + children.ru_stime
