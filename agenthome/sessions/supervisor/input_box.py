"""Typing a message into an idle runtime's input box.

Enter approves whatever a dialog offers, and submits whatever a person has typed. So each step
pastes a short marker, and goes on only when that has appeared where it should.
"""

import re
import time
from collections.abc import Callable

from agenthome.sessions import tmux
from agenthome.util import files

_ECHO_SECONDS = 3
# A runtime takes input that arrives together as one paste, and would take Enter as a new line.
_PAUSE_SECONDS = 0.2
_HEAD = r"\[from\s+lead\s+[0-9a-f]{6}\]"
_BLANK = r"[\s│┃█]"


def fill(pane: tmux.Pane, text: str, input_prompt: str) -> str | None:
    """Type the text, if the box takes input and is empty. Returns the marker that ends it."""
    # Because of this marker, the text cannot start with the `/` or `!` of a command. An earlier
    # try may have left one, if the runtime was too slow to show it.
    head = f"[from lead {files.random_hex(3)}] "
    is_empty = rf"(?m)^ *{input_prompt}[^\S\n]*(?:{_HEAD}{_BLANK}*)*{_wrapped(head)}[ │█]*$"
    if not _probe(pane, head, is_empty):
        return None
    tail = _new_tail()
    for part in (text, tail):
        time.sleep(_PAUSE_SECONDS)
        tmux.paste(pane, part)
    return tail


def find_again(pane: tmux.Pane, tail: str) -> str | None:
    """Check that the cursor is still at the end of our text. Returns its new last marker."""
    new = _new_tail()
    return new if _probe(pane, new, _wrapped(tail + new)) else None


def submit(pane: tmux.Pane, tail: str, is_idle: Callable[[], bool]) -> bool:
    if _screen_with(pane, tail) is None:
        return False
    time.sleep(_PAUSE_SECONDS)
    if _screen_with(pane, tail) is None or not is_idle():
        return False
    tmux.press(pane, "\r")
    return True


def _new_tail() -> str:
    return f" [end {files.random_hex(3)}]"


def _probe(pane: tmux.Pane, marker: str, expected: str) -> bool:
    tmux.paste(pane, marker)
    screen = _screen_with(pane, marker)
    if screen is None:  # A dialog has the keyboard.
        return False
    if not re.search(expected, screen):
        tmux.press(pane, "\x7f" * len(marker))  # A person has left a draft, which stays theirs.
        return False
    return True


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
