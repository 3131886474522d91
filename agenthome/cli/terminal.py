"""Spinners and tables for a terminal. Piped output skips this module, since `rich` loads slowly."""

import re
from collections.abc import Iterable
from typing import TextIO

from rich.console import Console
from rich.status import Status
from rich.table import Table
from rich.text import Text

from agenthome.util.text import printable

_GOOD = ("working", "ok", "verified", "landed", "fixed")
_BAD = ("broken", "failed", "problem", "abandoned", "unreachable", "stopped, not delivered")
_STYLES = {
    **dict.fromkeys(_GOOD, "green"),
    **dict.fromkeys(_BAD, "red"),
    **dict.fromkeys(("incomplete", "blocked", "stale", "untested"), "yellow"),
}


class Spinner:
    def __init__(self, stream: TextIO) -> None:
        # A run shows this all night, and each refresh costs about a millisecond.
        self._status = Status("", console=Console(file=stream), refresh_per_second=2)
        self._status.start()

    def show(self, text: str) -> None:
        self._status.update(Text(printable(text), no_wrap=True, overflow="ellipsis"))

    def print_above(self, text: str) -> None:
        self._status.console.out(text, highlight=False)

    def stop(self) -> None:
        self._status.stop()


def cell_style(cell: str) -> str:
    """An activity is followed by its age, and starts with `!` if the agent needs a person."""
    if cell.startswith("! "):
        return "bold red"
    return _STYLES.get(re.sub(r" \d+[smhd]$", "", cell), "")


def print_table(grid: list[list[str]], stream: TextIO, *, colour: bool) -> None:
    table = Table(box=None, pad_edge=False, header_style="bold")
    for heading in grid[0]:
        table.add_column(heading, overflow="fold", no_wrap=heading == "NAME")
    for row in grid[1:]:
        table.add_row(*(Text(cell, cell_style(cell)) for cell in row))
    Console(file=stream, color_system="auto" if colour else None).print(table)


def patch_style(line: str) -> str:
    return {"+": "green", "-": "red", "@": "cyan", "d": "bold"}.get(line[:1], "")


def print_patch(lines: Iterable[str], stream: TextIO, *, colour: bool) -> None:
    console = Console(file=stream, color_system="auto" if colour else None)
    for line in lines:
        console.out(line, style=patch_style(line), highlight=False)
