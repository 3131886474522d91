"""Typing a message into an idle runtime's input box.

Enter approves whatever a dialog offers, and submits whatever a person has typed. So each step
pastes a short marker, and goes on only when that has appeared where it should.
"""

import re
import time

from msgspec.structs import astuple

from agenthome.sessions import tmux
from agenthome.util import files
from agenthome.util.value import Value

_ECHO_SECONDS = 3
# A runtime takes input that arrives together as one paste, and would take Enter as a new line.
_PAUSE_SECONDS = 0.2
_BLANK = r"[\s│┃█]"
# Earlier tries leave these, if the runtime was too slow to show them or dropped the text.
_OUR_MARKERS = rf"(?:\[(?:from{_BLANK}*lead|end){_BLANK}*[0-9a-f]{{6}}\]{_BLANK}*)*"
_PLACEHOLDER = r"\[[Pp]aste[^]]*\]"  # What runtimes show in place of a long paste.


class Draft(Value):
    """What we have pasted. A runtime that was redrawing may have dropped any part but the head."""

    head: str
    text: str
    first_tail: str
    last_tail: str


def fill(pane: tmux.Pane, text: str, input_prompt: str) -> Draft | None:
    """Type the text, if the box takes input and is empty."""
    # Because of this marker, the text cannot start with the `/` or `!` of a command.
    head = f"[from lead {files.random_hex(3)}] "
    if not _paste_into_empty_box(pane, head, input_prompt):
        return None
    tail = _new_tail()
    for part in (text, tail):
        time.sleep(_PAUSE_SECONDS)
        tmux.paste(pane, part)
    return Draft(head, text, tail, tail)


def is_empty(pane: tmux.Pane, input_prompt: str) -> bool:
    marker = _new_tail()
    if found := _paste_into_empty_box(pane, marker, input_prompt):
        _erase(pane, marker)
    return found


def find_again(pane: tmux.Pane, draft: Draft) -> Draft | None:
    """Mark where the cursor is now. None if that shows that the box no longer ends in our text."""
    draft = draft.replace(last_tail=_new_tail())
    tmux.paste(pane, draft.last_tail)
    screen = _screen_with(pane, draft.last_tail)
    if screen is not None and not _shows(screen, draft):
        _erase(pane, draft.last_tail)
        return None
    return draft


def has_arrived(pane: tmux.Pane, draft: Draft) -> bool:
    if _screen_with(pane, draft.last_tail) is None:
        return False
    time.sleep(_PAUSE_SECONDS)
    return _shows(_screen_with(pane, draft.last_tail) or "", draft)


def _paste_into_empty_box(pane: tmux.Pane, marker: str, input_prompt: str) -> bool:
    tmux.paste(pane, marker)
    screen = _screen_with(pane, marker)
    if screen is None:  # A dialog has the keyboard.
        return False
    alone = rf"(?m)^ *{input_prompt}[^\S\n]*{_OUR_MARKERS}{_wrapped(marker)}[ │█]*$"
    if not re.search(alone, screen):
        _erase(pane, marker)  # A person has left a draft, which stays theirs.
        return False
    return True


def _shows(screen: str, draft: Draft) -> bool:
    """Whether the text has arrived, and only our markers stand between it and the last of them."""
    shown, head, text, first_tail, last_tail = (
        re.sub(_BLANK, "", part) for part in (screen, *astuple(draft))
    )
    if text and head + first_tail in shown:
        return False
    without_tail = f"{re.escape(head)}(?:{re.escape(text)}|{_PLACEHOLDER})"
    ours = re.findall(f"(?:{re.escape(first_tail)}|{without_tail}){_OUR_MARKERS}", shown)
    return any(last_tail in found for found in ours)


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
