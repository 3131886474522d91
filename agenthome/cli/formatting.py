"""Text for people: tables, wrapped lines, paths and times. Nothing here prints."""

import os
import shutil
import sys
import textwrap
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from unicodedata import east_asian_width

from agenthome.util.text import printable

Span = tuple[str, str]
"""Some text, and its style."""
Row = Mapping[str, str | Span | None]
"""The cells, by their headings."""

_MIN_GOAL, _MAX_GOAL = 16, 60
_GAP = 2
_PIPED_PAGE_WIDTH = 80
_GOOD = ("working", "ok", "verified", "landed", "closed")
_BAD = ("broken", "failed", "abandoned", "unreachable", "stopped, not delivered")
_STYLES = {
    **dict.fromkeys(_GOOD, "green"),
    **dict.fromkeys(_BAD, "red"),
    **dict.fromkeys(("incomplete", "blocked", "stale", "untested"), "yellow"),
}


class Remark(str):
    """A line for stderr, since it is not part of the result."""


class Patch(str):
    """A diff for a pipe. It is written byte for byte, so that `git apply` can use it."""


class Styled:
    """Lines that are already laid out, and printable. They have colours only in a terminal."""

    def __init__(self, lines: Iterable[Sequence[Span]]) -> None:
        self.lines = list(lines)


class Grid:
    """A table. Its last column may be `GOAL`, which gets the room that the others leave."""

    def __init__(
        self, rows: Iterable[Row], if_empty: str = "", dropped_first: Sequence[str] = ()
    ) -> None:
        self.rows, self.if_empty, self._dropped_first = list(rows), if_empty, dropped_first

    def columns(self, width: int, max_goal: int = _MAX_GOAL) -> list[list[Span]]:
        """Each starts with its heading. The empty and the least useful are left out, to fit."""
        every = {heading: [_as_span(row[heading]) for row in self.rows] for heading in self.rows[0]}
        used = {heading: cells for heading, cells in every.items() if any(c[0] for c in cells)}
        goals = used.pop("GOAL", None)
        columns = {
            heading: [(heading, "bold"), *((printable(text), style) for text, style in cells)]
            for heading, cells in used.items()
        }

        def room() -> int:
            return width - sum(map(_width_of, columns.values()))

        for heading in self._dropped_first:
            if room() < (_MIN_GOAL if goals else -_GAP):
                columns.pop(heading, None)
        most = min(room(), max_goal)
        if goals and most >= len("GOAL"):
            starts = (one_line(first_paragraph(goal), most) for goal, _ in goals)
            columns["GOAL"] = [("GOAL", "bold"), *((start, "") for start in starts)]
        return list(columns.values())

    def padded(self, width: int, max_goal: int = _MAX_GOAL) -> list[Sequence[Span]]:
        """The headings and then each row, with spaces that line the cells up."""
        columns = []
        for column in self.columns(width, max_goal):
            size = _width_of(column)
            columns.append([(padded(text, size), style) for text, style in column])
        return list(zip(*columns, strict=True))


Output = str | Path | Grid | Styled | Iterable["Output"]
"""What a command shows. A string is one line. A path is piped as its exact bytes."""


def _as_span(cell: str | Span | None) -> Span:
    return cell if isinstance(cell, tuple) else (cell or "", "")


def _width_of(column: list[Span]) -> int:
    return max(width_of(text) for text, _ in column) + _GAP


def checks_grid(rows: Iterable[tuple[str, str, str]]) -> Grid:
    return Grid({"CHECK": name, "RESULT": state(word), "DETAIL": text} for name, word, text in rows)


def state(word: str | None, shown: str | None = None) -> Span:
    """A cell in the colour of a state or a result. It has that word, unless `shown` is given."""
    return shown or word or "", _STYLES.get(word or "", "")


def output_width() -> int:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else 100_000


def page_width() -> int:
    """For output that is laid out to fit even when it is piped."""
    return output_width() if sys.stdout.isatty() else _PIPED_PAGE_WIDTH


def width_of(text: str) -> int:
    """How many columns it takes. A wide character takes two."""
    return len(text) if text.isascii() else sum(map(_columns, text))


def _columns(character: str) -> int:
    return 2 if east_asian_width(character) in "WF" else 1


def padded(text: str, width: int) -> str:
    return text + " " * (width - width_of(text))


def wrapped(line: str, width: int | None = None, *, break_words: bool = True) -> list[str]:
    width = width or output_width()
    # `textwrap` counts characters, so a wide one gets a filler. A break may part the two.
    filled = "".join(c.ljust(_columns(c), "\0") for c in printable(line, keep="\t\n"))
    if "\0" in filled:
        width -= 1
    lines = textwrap.wrap(
        filled,
        width,
        subsequent_indent="    ",
        break_on_hyphens=False,
        break_long_words=break_words,
    )
    return [line.replace("\0", "") for line in lines]


def first_paragraph(text: str) -> str:
    return text.strip().partition("\n\n")[0]


def one_line(text: str, most: int = 400) -> str:
    """Cut to fit `most` columns."""
    # Splitting all of a long text into words would take many times its size in memory.
    line = printable(" ".join(text.split(maxsplit=most + 1))[: most + 1])
    return line if width_of(line) <= most else _start_of(line, most - 1) + "…"


def shortened(name: str, most: int) -> str:
    """The middle is left out, since related names and paths differ at their ends."""
    if width_of(name) <= most:
        return name
    start = _start_of(name, (most - 1) // 2)
    return f"{start}…{_start_of(name[::-1], most - 1 - width_of(start))[::-1]}"


def _start_of(text: str, width: int) -> str:
    return text[: bisect_right(list(accumulate(map(_columns, text[:width]))), width)]


def display_path(path: Path | None) -> str | None:
    """The path from the current folder if it is inside or beside that, and otherwise unchanged."""
    if path is None:
        return None
    with suppress(OSError):
        here = Path.cwd()
        if path.is_relative_to(here) or (len(here.parts) > 2 and path.is_relative_to(here.parent)):
            return os.path.relpath(path, here)
    return str(path)


def to_the_minute(time: str) -> str:
    return time[:16].replace("T", " ")


def dollars(cost: float | None) -> str:
    return "" if cost is None else f"${cost:.2f}"
