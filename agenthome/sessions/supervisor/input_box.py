"""Typing a message into an idle runtime's input box.

Enter approves whatever a dialog offers. So the message goes between two short markers, and Enter is
pressed only when both have appeared in the box and the runtime is still idle.
"""

import re
import time
from collections.abc import Callable

from agenthome.sessions import tmux
from agenthome.util import files

_ECHO_SECONDS = 3
# A runtime takes input that arrives together as one paste, and would take Enter as a new line.
_PAUSE_SECONDS = 0.2


def fill(pane: tmux.Pane, text: str, input_prompt: str) -> str | None:
    """Type the text, if the box takes input and is empty. Returns the marker that ends it."""
    # Each marker is a single word, so that the box cannot wrap it. Because of the first, the text
    # cannot start with the `/` or `!` of a command.
    first, last = files.random_hex(3), files.random_hex(3)
    head, tail = f"[from lead {first}] ", f" [end {last}]"
    tmux.paste(pane, head)
    line = _line_with(pane, first)
    if line is None:  # A dialog has the keyboard.
        return None
    if not re.fullmatch(rf"\s*{input_prompt}\s*{re.escape(head.strip())}[\s│█]*", line):
        tmux.press(pane, "\x7f" * len(head))  # A person has left a draft, which stays theirs.
        return None
    for part in (text, tail):
        time.sleep(_PAUSE_SECONDS)
        tmux.paste(pane, part)
    return last


def submit(pane: tmux.Pane, marker: str, is_idle: Callable[[], bool]) -> bool:
    if _line_with(pane, marker) is None:
        return False
    time.sleep(_PAUSE_SECONDS)
    screen = tmux.read(pane)
    if not (screen and marker in screen.text and is_idle()):
        return False
    tmux.press(pane, "\r")
    return True


def _line_with(pane: tmux.Pane, marker: str) -> str | None:
    deadline = time.monotonic() + _ECHO_SECONDS
    while (screen := tmux.read(pane)) and time.monotonic() < deadline:
        if line := next((line for line in screen.text.splitlines() if marker in line), None):
            return line
        time.sleep(0.1)
    return None
