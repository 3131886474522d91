"""Two scrolling views of lines. They take text and styles apart, so no text is ever markup."""

from collections.abc import Sequence
from functools import lru_cache

from rich.console import Console
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual import events
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from agenthome.cli.formatting import Span
from agenthome.util.text import printable

Line = Sequence[Span]

_CONSOLE = Console()


def as_text(*spans: Span) -> Text:
    return Text.assemble(*((printable(text, keep="\n"), style) for text, style in spans))


class _Lines(ScrollView, can_focus=False):
    def __init__(self) -> None:
        super().__init__()
        self._lines: Sequence[Line] = ()

    def _set_lines(self, lines: Sequence[Line]) -> None:
        if lines != self._lines:
            self._lines, self.virtual_size = lines, Size(0, len(lines))
            self.refresh()

    def _strip(self, number: int) -> Strip:
        spans = self._lines[number] if number < len(self._lines) else ()
        segments = (Segment(printable(text), Style.parse(style)) for text, style in spans)
        return Strip(segments).adjust_cell_length(self.size.width, Style())

    def render_line(self, y: int) -> Strip:
        return self._strip(self.scroll_offset.y + y).apply_style(self.rich_style)


class Rows(_Lines):
    """The rows of a table, of which one is selected."""

    class Clicked(Message):
        def __init__(self, row: int) -> None:
            super().__init__()
            self.row = row

    _selected = 0

    def show(self, lines: Sequence[Line], selected: int) -> None:
        if selected != self._selected or len(lines) != len(self._lines):
            self._selected = selected
            self.call_after_refresh(self.scroll_to_region, Region(0, selected, 1, 1), animate=False)
        shown = list(lines)
        if shown:  # Reverse video shows in every terminal, whatever its colours are.
            text = "".join(text for text, _ in lines[selected])
            shown[selected] = [(text.ljust(self.app.size.width), "reverse")]
        self._set_lines(shown)

    def on_click(self, event: events.Click) -> None:
        self.post_message(self.Clicked(self.scroll_offset.y + event.y))


class Pager(_Lines):
    """Wrapped text, with one style for each line."""

    _subject: object = None
    _text: Sequence[Span] = ()
    _follows = False

    def show(self, subject: object, text: Sequence[Span], *, follows: bool = False) -> None:
        """A new `subject` starts at the top or, if it `follows`, stays at the end as it grows."""
        is_new = subject != self._subject
        if is_new or text != self._text:
            self._subject, self._text, self._follows = subject, text, follows
            self._wrap(is_new)

    def on_resize(self) -> None:
        self._wrap(is_new=False)

    def _wrap(self, is_new: bool) -> None:
        was_at_end = self.scroll_offset.y >= len(self._lines) - self.size.height
        width = max(self.app.size.width - 1, 1)  # The last column is for the scroll bar.
        self._set_lines([[(p, style)] for text, style in self._text for p in _wrapped(text, width)])
        if self._follows and (is_new or was_at_end):
            self.scroll_end(animate=False, x_axis=False)
        elif is_new:
            self.scroll_home(animate=False)


@lru_cache(maxsize=10_000)
def _wrapped(text: str, width: int) -> list[str]:
    line = printable(text.expandtabs(4))
    if line.isascii() and len(line) <= width:
        return [line]
    return [part.plain for part in Text(line).wrap(_CONSOLE, width)]
