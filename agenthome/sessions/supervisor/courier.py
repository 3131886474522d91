"""Delivering queued messages to an interactive runtime, and confirming that it took them."""

import time
from collections.abc import Callable, Iterable

from agenthome.project.agent import Agent
from agenthome.sessions import messages, tmux
from agenthome.sessions.supervisor import input_box
from agenthome.util.value import Value

_RETRY_SECONDS = 5
_TRIES_BEFORE_ALERT = 5


class _Typed(Value):
    """Messages that we have put in the input box."""

    ids: frozenset[str]
    draft: input_box.Draft
    has_arrived: bool = False
    may_be_taken: bool = False
    """After it arrived the runtime took a prompt, although we did not press Enter."""


class Courier:
    def __init__(self, agent: Agent, in_first_prompt: Iterable[str]) -> None:
        self._context, self._agent = agent.context, agent
        self._submitted = set(in_first_prompt)
        self._typed: _Typed | None = None
        self._next_try = 0.0
        self._tries = 0

    @property
    def is_stuck(self) -> bool:
        return self._tries > _TRIES_BEFORE_ALERT

    def confirm(self) -> None:
        """Call this when the runtime has taken a prompt, whoever pressed Enter."""
        messages.remove(self._agent, self._submitted)
        if self._typed and not self._typed.ids <= self._submitted:
            # The next try looks in the box.
            self._typed = self._typed.replace(may_be_taken=self._typed.has_arrived)
        else:
            self._typed = None
        self._submitted, self._next_try, self._tries = set(), 0, 0

    def deliver(self, pane: tmux.Pane, input_prompt: str, is_idle: Callable[[], bool]) -> None:
        if not messages.queued(self._agent):
            self._tries = 0
            return
        if time.monotonic() < self._next_try or not is_idle():
            return
        self._next_try = time.monotonic() + _RETRY_SECONDS
        if tmux.is_in_use(pane):
            return
        self._tries += 1
        if self._typed:  # A dialog opened, or the runtime dropped a paste or our Enter.
            self._try_again(pane, self._typed, input_prompt, is_idle)
        else:
            self._type_queue(pane, input_prompt, is_idle)

    def _type_queue(self, pane: tmux.Pane, input_prompt: str, is_idle: Callable[[], bool]) -> None:
        """A message whose Enter led to no prompt goes again, but only along with a new one.

        Otherwise a runtime whose prompts we fail to notice would be given it for ever.
        """
        queued = messages.queued(self._agent)  # `is_idle` may have confirmed some.
        ids = frozenset(message.id for message in queued)
        if ids <= self._submitted:
            return
        if draft := input_box.fill(pane, messages.as_prompt(self._agent, queued), input_prompt):
            self._submitted = set()
            self._submit(pane, _Typed(ids, draft), is_idle)

    def _try_again(
        self, pane: tmux.Pane, typed: _Typed, input_prompt: str, is_idle: Callable[[], bool]
    ) -> None:
        if draft := input_box.find_again(pane, typed.draft):
            self._submit(pane, typed.replace(draft=draft), is_idle)
        elif not typed.may_be_taken:
            self._typed = None
        elif input_box.is_empty(pane, input_prompt):  # A person has pressed Enter for us.
            messages.remove(self._agent, typed.ids)
            self._typed = None

    def _submit(self, pane: tmux.Pane, typed: _Typed, is_idle: Callable[[], bool]) -> None:
        self._typed = typed
        if input_box.has_arrived(pane, typed.draft):
            self._typed = typed.replace(has_arrived=True, may_be_taken=False)
            if is_idle():
                tmux.press(pane, "\r")
                self._submitted |= typed.ids
                self._next_try = time.monotonic() + _RETRY_SECONDS
