"""Text for people: tables, wrapped lines, paths and times. Nothing here prints."""

import os
import shutil
import sys
import textwrap
from bisect import bisect_left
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
_GOOD = ("working", "ok", "verified", "landed")
_BAD = ("broken", "failed", "abandoned", "unreachable", "stopped, not delivered")
_STYLES = {
    **dict.fromkeys(_GOOD, "green"),
    **dict.fromkeys(_BAD, "red"),
    **dict.fromkeys(("incomplete", "blocked", "stale", "untested"), "yellow"),
}


class Remark(str):
    """A line for stderr, since it is not part of the result."""


class Patch(str):
    """A diff, which is piped byte for byte so that `git apply` can use it."""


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
            columns["GOAL"] = [("GOAL", "bold"), *((one_line(goal, most), "") for goal, _ in goals)]
        return list(columns.values())

    def padded(self, width: int, max_goal: int = _MAX_GOAL) -> list[Sequence[Span]]:
        """The headings and then each row, with spaces that line the cells up."""
        padded = []
        for column in self.columns(width, max_goal):
            size = _width_of(column)
            padded.append([(text.ljust(size), style) for text, style in column])
        return list(zip(*padded, strict=True))


Output = str | Path | Grid | Iterable["Output"]
"""What a command shows. A string is one line. A path is piped as its exact bytes."""


def _as_span(cell: str | Span | None) -> Span:
    return cell if isinstance(cell, tuple) else (cell or "", "")


def _width_of(column: list[Span]) -> int:
    return max(len(text) for text, _ in column) + _GAP


def checks_grid(rows: Iterable[tuple[str, str, str]]) -> Grid:
    return Grid({"CHECK": name, "RESULT": state(word), "DETAIL": text} for name, word, text in rows)


def state(word: str | None, shown: str | None = None) -> Span:
    """A cell in the colour of a state or a result. It has that word, unless `shown` is given."""
    return shown or word or "", _STYLES.get(word or "", "")


def patch_style(line: str) -> str:
    return {"+": "green", "-": "red", "@": "cyan", "d": "bold"}.get(line[:1], "")


def patch_lines(patch: str) -> list[str]:
    return [line.removesuffix("\r") for line in patch.split("\n")[:-1]]


def output_width() -> int:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else 100_000


def wrapped(line: str) -> list[str]:
    return textwrap.wrap(line, output_width(), subsequent_indent="    ", break_on_hyphens=False)


def one_line(text: str, most: int = 400) -> str:
    """Cut to fit `most` columns, of which a wide character takes two."""
    line = printable(" ".join(text.split()))
    ends = list(accumulate(1 + (east_asian_width(character) in "WF") for character in line))
    return line if not ends or ends[-1] <= most else line[: bisect_left(ends, most)] + "…"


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
