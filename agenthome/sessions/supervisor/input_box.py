"""Typing a message into an idle runtime's input box.

Enter approves whatever a dialog offers, and submits whatever a person has typed. So each step
pastes a short marker, and goes on only when that has appeared where it should.
"""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from agenthome.sessions import tmux
from agenthome.util import files

_ECHO_SECONDS = 3
# A runtime takes input that arrives together as one paste, and would take Enter as a new line.
_PAUSE_SECONDS = 0.2
_BLANK = r"[\s│┃█]"
_HEAD = rf"\[from{_BLANK}+lead{_BLANK}+[0-9a-f]{{6}}\]"
_TAIL = rf"\[end{_BLANK}+[0-9a-f]{{6}}\]"
_PLACEHOLDER = r"\[[Pp]aste[^]]*\]"  # What runtimes show in place of a long paste.


@dataclass(frozen=True)
class Draft:
    """What we have pasted. A runtime that was redrawing may have dropped any part but the head."""

    head: str
    text: str
    first_tail: str
    last_tail: str


def fill(pane: tmux.Pane, text: str, input_prompt: str) -> Draft | None:
    """Type the text, if the box takes input and is empty."""
    # Because of this marker, the text cannot start with the `/` or `!` of a command.
    head = f"[from lead {files.random_hex(3)}] "
    left_by_earlier_tries = rf"(?:(?:{_HEAD}|{_TAIL}){_BLANK}*)*"
    is_empty = rf"(?m)^ *{input_prompt}[^\S\n]*{left_by_earlier_tries}{_wrapped(head)}[ │█]*$"
    tmux.paste(pane, head)
    screen = _screen_with(pane, head)
    if screen is None:  # A dialog has the keyboard.
        return None
    if not re.search(is_empty, screen):
        _erase(pane, head)  # A person has left a draft, which stays theirs.
        return None
    tail = _new_tail()
    for part in (text, tail):
        time.sleep(_PAUSE_SECONDS)
        tmux.paste(pane, part)
    return Draft(head, text, tail, tail)


def find_again(pane: tmux.Pane, draft: Draft) -> Draft | None:
    """Mark where the cursor is now. None if that shows that the box no longer ends in our text."""
    draft = replace(draft, last_tail=_new_tail())
    tmux.paste(pane, draft.last_tail)
    screen = _screen_with(pane, draft.last_tail)
    if screen is not None and not _shows(screen, draft):
        _erase(pane, draft.last_tail)
        return None
    return draft


def submit(pane: tmux.Pane, draft: Draft, is_idle: Callable[[], bool]) -> bool:
    if _screen_with(pane, draft.last_tail) is None:
        return False
    time.sleep(_PAUSE_SECONDS)
    if not (_shows(_screen_with(pane, draft.last_tail) or "", draft) and is_idle()):
        return False
    tmux.press(pane, "\r")
    return True


def _shows(screen: str, draft: Draft) -> bool:
    """Whether the text has arrived, and only our markers stand between it and the last of them."""
    after_head, first_tail = f"{_wrapped(draft.head)}{_BLANK}*", _wrapped(draft.first_tail)
    if re.search(after_head + first_tail, screen):
        return False
    last_letters = f"{_BLANK}*+".join(map(re.escape, "".join(draft.text.split())[-20:]))
    end = rf"(?:{first_tail}|{last_letters}|{after_head}{_PLACEHOLDER})(?:{_BLANK}*{_TAIL})*"
    return any(re.search(_wrapped(draft.last_tail), found) for found in re.findall(end, screen))


def _new_tail() -> str:
    return f" [end {files.random_hex(3)}]"


def _erase(pane: tmux.Pane, marker: str) -> None:
    tmux.press(pane, "\x7f" * len(marker))


def _screen_with(pane: tmux.Pane, marker: str) -> str | None:
    deadline = time.monotonic() + _ECHO_SECONDS
    while (screen := tmux.read(pane)) and time.monotonic() < deadline:
        if re.search(_wrapped(marker), screen.text):
            return screen.text
        time.sleep(0.1)
    return None


def _wrapped(text: str) -> str:
    """A pattern for text that the box may have broken between any two words."""
    return f"{_BLANK}+".join(map(re.escape, text.split()))
