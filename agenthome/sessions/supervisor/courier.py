"""Delivering queued messages to an interactive runtime, and confirming that it took them."""

import time
from collections.abc import Callable, Iterable

from agenthome.sessions import messages, tmux
from agenthome.sessions.supervisor import input_box
from agenthome.state.agents import Record
from agenthome.state.context import Context

_RETRY_SECONDS = 10


class Courier:
    def __init__(self, context: Context, record: Record, in_first_prompt: Iterable[str]) -> None:
        self._context, self._record = context, record
        self._submitted = set(in_first_prompt)
        self._typed: set[str] = set()
        """The messages that are in the input box, which ends with `_marker`."""
        self._marker: str | None = None
        self._next_try = 0.0

    def confirm(self) -> None:
        """Call this when the runtime has taken a prompt."""
        messages.remove(self._context, self._record, self._submitted)
        self._submitted, self._next_try = set(), 0

    def deliver(self, pane: tmux.Pane, input_prompt: str, is_idle: Callable[[], bool]) -> None:
        waiting = [
            m for m in messages.queued(self._context, self._record) if m.id not in self._submitted
        ]
        if not waiting or time.monotonic() < self._next_try or not is_idle():
            return
        self._next_try = time.monotonic() + _RETRY_SECONDS
        if tmux.is_in_use(pane):
            return
        # If a dialog opened before Enter could be pressed, the text is still in the box.
        screen = tmux.read(pane)
        if not (self._marker and screen and self._marker in screen.text):
            text = messages.as_prompt(self._record, waiting)
            self._marker = input_box.fill(pane, text, input_prompt)
            self._typed = {message.id for message in waiting}
        if self._marker and input_box.submit(pane, self._marker, is_idle):
            self._submitted |= self._typed
            self._marker = None
