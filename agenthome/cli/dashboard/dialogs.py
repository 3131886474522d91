"""The dialogs. Only a named key confirms, and any other cancels, so stray typing moves nothing."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Static, TextArea

from agenthome.cli.dashboard.widgets import as_text
from agenthome.cli.formatting import Span

_ARROWS = {"down": "j", "up": "k"}
_ROWS_AROUND_TEXT = 5  # The border, a gap, and two rows of keys.


class Dialog(ModalScreen[str | None]):
    """It ends with what the person chose or typed, or with None."""

    BINDINGS: ClassVar[list[BindingType]] = [("escape,ctrl+c", "answer(None)")]

    def __init__(self) -> None:
        super().__init__()
        self.takes_keys = asyncio.Event()

    def on_mount(self) -> None:
        self.set_focus(next(iter(self.focus_chain), None))
        self.takes_keys.set()

    def action_answer(self, answer: str | None) -> None:
        if self.is_active:  # Keys that were typed ahead still arrive after it has closed.
            self.dismiss(answer)


class Question(Dialog):
    """`choices` has what each key does. With none, this only shows something."""

    def __init__(self, text: Sequence[Span], choices: Mapping[str, str] | None = None) -> None:
        super().__init__()
        self._text, self._choices = text, choices or {}

    def compose(self) -> ComposeResult:
        keys = {**self._choices, "n": "cancel"} if self._choices else {"enter": "close"}
        with Vertical():
            with VerticalScroll() as text:
                if self._choices:
                    text.styles.max_height = max(self.app.size.height - _ROWS_AROUND_TEXT, 1)
                yield Static(as_text(*self._text))
            yield Static(as_text(*key_hints(keys)), classes="keys")

    def on_key(self, event: events.Key) -> None:
        if _ARROWS.get(event.key) in self._choices:
            event.stop()
            self.action_answer(_ARROWS[event.key])
        elif event.key in ("enter", "q") or (self._choices and event.is_printable):
            event.stop()
            self.action_answer(event.key if event.key in self._choices else None)


class Waiting(Dialog):
    """Keeps keys from the main screen. Escape gives up the wait."""

    def __init__(self, doing: str) -> None:
        super().__init__()
        self._doing = doing

    def compose(self) -> ComposeResult:
        with Vertical():
            yield Static(as_text((f"{self._doing}…  ", ""), *key_hints({"esc": "cancel"})))


class Prompt(Dialog):
    def __init__(self, title: str, verb: str, draft: str) -> None:
        super().__init__()
        self._title, self._verb, self._draft = title, verb, draft

    def compose(self) -> ComposeResult:
        keys = {"enter": self._verb, "ctrl+j": "new line", "esc": "cancel"}
        with Vertical():
            yield Static(as_text((self._title, "bold")))
            yield _Editor(self._draft, compact=True, highlight_cursor_line=False)
            yield Static(as_text(*key_hints(keys)), classes="keys")


class _Editor(TextArea):
    """Unlike a one-line input, this keeps all the lines of a paste."""

    def on_mount(self) -> None:
        self.cursor_blink = False
        self.move_cursor(self.document.end)

    def on_key(self, event: events.Key) -> None:
        if event.key in ("enter", "ctrl+j"):
            event.prevent_default()
            event.stop()
        if event.key == "ctrl+j":
            self.insert("\n")
        elif event.key == "enter" and self.text.strip():
            self.query_ancestor(Dialog).action_answer(self.text)


def key_hints(keys: Mapping[str, str]) -> list[Span]:
    return [span for key, does in keys.items() for span in ((key, "bold"), (f" {does}  ", ""))]
