"""Typing queued messages into an idle runtime's input box, and confirming that it took them.

Enter approves whatever a dialog offers, and submits whatever a person has typed. So each step
pastes a short marker, and goes on only when that has appeared where it should.
"""

import re
import time
from collections.abc import Callable

from agenthome.project.agent import Agent
from agenthome.sessions import messages, tmux
from agenthome.util import files
from agenthome.util.value import Value

_RETRY_SECONDS = 5
_TRIES_BEFORE_ALERT = 5
_POLL_SECONDS = 0.1
_ECHO_SECONDS = 3
# A runtime takes input that arrives together as one paste, and would take Enter as a new line.
_PAUSE_SECONDS = 0.2
_BLANK = r"[\s│┃█]"
# Earlier tries leave these, if the runtime was too slow to show them or dropped the text.
_OUR_MARKERS = rf"(?:\[(?:from{_BLANK}*lead|end){_BLANK}*[0-9a-f]{{6}}\]{_BLANK}*)*"
_PLACEHOLDER = r"\[[Pp]aste[^]]*\]"  # What runtimes show in place of a long paste.


class _Typed(Value):
    """What we have pasted. A runtime that was redrawing may have dropped any part but the head."""

    ids: frozenset[str]
    head: str
    text: str
    first_tail: str
    last_tail: str
    has_arrived: bool = False
    may_be_taken: bool = False
    """After it arrived the runtime took a prompt, although we did not press Enter."""

    def is_on(self, screen: str) -> bool:
        """Whether the text is there, with only our markers between it and the last of them."""
        parts = (screen, self.head, self.text, self.first_tail, self.last_tail)
        shown, head, text, first_tail, last_tail = (re.sub(_BLANK, "", part) for part in parts)
        if text and head + first_tail in shown:
            return False
        without_tail = f"{re.escape(head)}(?:{re.escape(text)}|{_PLACEHOLDER})"
        ours = re.findall(f"(?:{re.escape(first_tail)}|{without_tail}){_OUR_MARKERS}", shown)
        return any(last_tail in found for found in ours)


class InputBox:
    def __init__(
        self, agent: Agent, pane: tmux.PaneId, input_prompt: str, in_first_prompt: tuple[str, ...]
    ) -> None:
        self._agent, self._pane, self._input_prompt = agent, pane, input_prompt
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

    def type_messages(self, is_idle: Callable[[], bool]) -> None:
        """Try to give the runtime its queued messages, if a try is due."""
        if not messages.queued(self._agent):
            self._tries = 0
            return
        if time.monotonic() < self._next_try or not is_idle():
            return
        self._next_try = time.monotonic() + _RETRY_SECONDS
        if tmux.is_in_use(self._pane):
            return
        self._tries += 1
        typed = self._find_again(self._typed) if self._typed else self._fill()
        if typed is None:
            return
        self._typed = typed
        if self._has_arrived(typed):
            self._typed = typed.replace(has_arrived=True, may_be_taken=False)
            if is_idle():
                tmux.paste(self._pane, "\r", as_keys=True)
                self._submitted |= typed.ids
                self._next_try = time.monotonic() + _RETRY_SECONDS

    def _fill(self) -> _Typed | None:
        """Type the queued messages, if the box takes input and is empty."""
        queued = messages.queued(self._agent)  # `is_idle` may have confirmed some.
        ids = frozenset(message.id for message in queued)
        # A message whose Enter led to no prompt goes again, but only along with a new one.
        # Otherwise a runtime whose prompts we fail to notice would be given it for ever.
        if ids <= self._submitted:
            return None
        # Because of this marker, the text cannot start with the `/` or `!` of a command.
        head = f"[from lead {files.random_hex(3)}] "
        if not self._paste_if_empty(head):
            return None
        text, tail = messages.as_prompt(self._agent, queued), _new_tail()
        for part in (text, tail):
            time.sleep(_PAUSE_SECONDS)
            tmux.paste(self._pane, part)
        self._submitted = set()
        return _Typed(ids, head, text, tail, tail)

    def _find_again(self, typed: _Typed) -> _Typed | None:
        """Mark where the cursor is, after a dialog opened or the runtime dropped some input.

        None if that shows that the box no longer ends in our text.
        """
        typed = typed.replace(last_tail=_new_tail())
        tmux.paste(self._pane, typed.last_tail)
        screen = self._screen_with(typed.last_tail)
        if screen is None or typed.is_on(screen):
            return typed
        self._erase(typed.last_tail)
        if not typed.may_be_taken:
            self._typed = None
        elif self._paste_if_empty(marker := _new_tail()):  # A person has pressed Enter for us.
            self._erase(marker)
            messages.remove(self._agent, typed.ids)
            self._typed = None
        return None

    def _has_arrived(self, typed: _Typed) -> bool:
        if self._screen_with(typed.last_tail) is None:
            return False
        time.sleep(_PAUSE_SECONDS)
        return typed.is_on(self._screen_with(typed.last_tail) or "")

    def _paste_if_empty(self, marker: str) -> bool:
        tmux.paste(self._pane, marker)
        screen = self._screen_with(marker)
        if screen is None:  # A dialog has the keyboard.
            return False
        alone = rf"(?m)^ *{self._input_prompt}[^\S\n]*{_OUR_MARKERS}{_wrapped(marker)}[ │█]*$"
        if not re.search(alone, screen):
            self._erase(marker)  # A person has left a draft, which stays theirs.
            return False
        return True

    def _erase(self, marker: str) -> None:
        tmux.paste(self._pane, "\x7f" * len(marker), as_keys=True)

    def _screen_with(self, marker: str) -> str | None:
        deadline = time.monotonic() + _ECHO_SECONDS
        while (screen := tmux.read(self._pane)) and time.monotonic() < deadline:
            if re.search(_wrapped(marker), screen.text):
                return screen.text
            time.sleep(_POLL_SECONDS)
        return None


def _new_tail() -> str:
    return f" [end {files.random_hex(3)}]"


def _wrapped(text: str) -> str:
    """A pattern for text that the box may have broken between any two words."""
    return f"{_BLANK}+".join(map(re.escape, text.split()))
