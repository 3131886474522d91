"""Logging and announcing that an agent needs a person, once each time that it does."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from agenthome.project.agent import Agent
from agenthome.project.site import Session
from agenthome.project.store import events, task_store
from agenthome.project.store.events import EventKind
from agenthome.sessions import messages, window
from agenthome.sessions.process.project_hooks import notify
from agenthome.sessions.runtimes.base import LaunchMode
from agenthome.util.text import now

# A hook may answer a prompt, or a message may be on its way. So a need must last this long.
_MIN_NEED_SECONDS = 2

_Need = tuple[EventKind, str | None]


class Alerts:
    def __init__(self, agent: Agent, mode: LaunchMode, guarded: Callable[..., None]) -> None:
        self._agent, self._guarded = agent, guarded
        self._is_unattended = mode.unattended
        self._started = now()
        self._hooks = ThreadPoolExecutor(1)
        self._need: _Need | None = None
        self._need_began = 0.0
        self._announced: set[_Need] = set()

    def check(self, session: Session) -> None:
        assignment = task_store.assignment(self._agent)
        has_messages = bool(messages.queued(self._agent))
        kind = window.why_person_is_needed(session, assignment, has_messages=has_messages)
        if kind is None or (self._is_unattended and kind is EventKind.STOPPED):
            self._need = None
            return
        block = assignment.facts.block if assignment and kind is EventKind.BLOCKED else None
        need = (kind, block.time if block else session.since)
        if need != self._need:
            self._need, self._need_began = need, time.monotonic()
        is_brief = time.monotonic() - self._need_began < _MIN_NEED_SECONDS
        is_old = need in self._announced or (block and block.time < self._started)
        if is_old or (is_brief and kind in (EventKind.WAITING, EventKind.IDLE)):
            return
        self._announced.add(need)
        message = block.note if block else session.detail or "it has not delivered its task"
        task = assignment.task.id if assignment else None
        if kind in (EventKind.WAITING, EventKind.IDLE):  # The others are logged where they happen.
            events.append_for(self._agent, kind, message, task)
        agent = self._agent.within(self._agent.context.reread())
        self._hooks.submit(self._guarded, notify, agent.context, agent, kind, message, task)

    def finish(self) -> None:
        self._hooks.shutdown()
