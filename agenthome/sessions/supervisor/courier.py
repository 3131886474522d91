"""Delivering queued messages to an interactive runtime, and confirming that it took them."""

import time
from collections.abc import Callable, Iterable

from agenthome.sessions import messages, tmux
from agenthome.sessions.supervisor import input_box
from agenthome.state.agents import Record
from agenthome.state.context import Context

_RETRY_SECONDS = 10
_TRIES_BEFORE_ALERT = 3


class Courier:
    def __init__(self, context: Context, record: Record, in_first_prompt: Iterable[str]) -> None:
        self._context, self._record = context, record
        self._submitted = set(in_first_prompt)
        self._in_box: set[str] = set()
        """The messages that are typed, with Enter not yet pressed. `_tail` marks their end."""
        self._tail: str | None = None
        self._next_try = 0.0
        self._tries = 0

    @property
    def is_stuck(self) -> bool:
        return self._tries > _TRIES_BEFORE_ALERT

    def confirm(self) -> None:
        """Call this when the runtime has taken a prompt, whoever pressed Enter."""
        typed = self._in_box if self._tail else set()
        messages.remove(self._context, self._record, self._submitted | typed)
        self._submitted, self._tail, self._next_try, self._tries = set(), None, 0, 0

    def deliver(self, pane: tmux.Pane, input_prompt: str, is_idle: Callable[[], bool]) -> None:
        queued = messages.queued(self._context, self._record)
        if not queued:
            self._tries = 0
        if not queued or time.monotonic() < self._next_try or not is_idle():
            return
        self._next_try = time.monotonic() + _RETRY_SECONDS
        if tmux.is_in_use(pane):
            return
        self._tries += 1
        if self._tail:  # A dialog opened before Enter could be pressed.
            self._tail = input_box.find_again(pane, self._tail)
        elif new := [message for message in queued if message.id not in self._submitted]:
            self._tail = input_box.fill(pane, messages.as_prompt(self._record, new), input_prompt)
            self._in_box = {message.id for message in new}
        if self._tail and input_box.submit(pane, self._tail, is_idle):
            self._submitted |= self._in_box
            self._tail = None
