"""Logging and announcing that an agent needs a person, once each time that it does."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from agenthome.project.agent import Agent
from agenthome.project.store import events, task_store
from agenthome.project.store.events import EventKind
from agenthome.sessions import activity, messages, notify
from agenthome.sessions.activity import Status
from agenthome.sessions.launch import Mode
from agenthome.util.text import now

# A hook may answer a prompt, or a message may be on its way. So a need must last this long.
_PATIENCE_SECONDS = 2

_Need = tuple[EventKind, str | None]


class Alerts:
    def __init__(
        self,
        agent: Agent,
        mode: Mode,
        guarded: Callable[[Callable[[], object]], None],
    ) -> None:
        self._context, self._agent, self._guarded = agent.context, agent, guarded
        self._is_unattended = mode.unattended
        self._started = now()
        self._hooks = ThreadPoolExecutor(1)
        self._need: _Need | None = None
        self._need_began = 0.0
        self._announced: set[_Need] = set()

    def check(self, status: Status) -> None:
        assignment = task_store.assignment(self._agent)
        has_messages = bool(messages.queued(self._agent))
        kind = activity.why_person_is_needed(status, assignment, has_messages=has_messages)
        if kind is None or (self._is_unattended and kind is EventKind.STOPPED):
            self._need = None
            return
        block = assignment.facts.block if assignment and kind is EventKind.BLOCKED else None
        need = (kind, block.time if block else status.since)
        if need != self._need:
            self._need, self._need_began = need, time.monotonic()
        is_brief = time.monotonic() - self._need_began < _PATIENCE_SECONDS
        is_old = need in self._announced or (block and block.time < self._started)
        if is_old or (is_brief and kind in (EventKind.WAITING, EventKind.IDLE)):
            return
        self._announced.add(need)
        message = block.note if block else status.detail or "it has not delivered its task"
        task = assignment.task.id if assignment else None
        if kind in (EventKind.WAITING, EventKind.IDLE):  # The others are logged where they happen.
            events.append_for(self._agent, kind, message, task)
        agent = self._agent.within(self._context.reread())
        announce = partial(notify.notify, agent.context, agent, kind, message, task)
        self._hooks.submit(self._guarded, announce)

    def finish(self) -> None:
        self._hooks.shutdown()
