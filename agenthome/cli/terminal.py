"""Spinners, tables and colours. Piped output skips this module, since `rich` loads slowly."""

import sys
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.status import Status
from rich.table import Table
from rich.text import Text

from agenthome.cli.formatting import Span
from agenthome.util.text import printable


class Spinner(Status):
    def __init__(self) -> None:
        # A run shows this all night, and each refresh costs about a millisecond.
        super().__init__("", console=Console(file=sys.stderr), refresh_per_second=2)
        self.start()

    def show(self, text: str) -> None:
        self.update(Text(printable(text), no_wrap=True, overflow="ellipsis"))


def print_table(columns: list[list[Span]], *, colour: bool) -> None:
    table = Table(box=None, pad_edge=False, header_style="bold")
    headings, *rows = zip(*columns, strict=True)
    for heading, _ in headings:
        table.add_column(heading, overflow="fold", no_wrap=heading == "NAME")
    for row in rows:
        table.add_row(*(Text(text, style) for text, style in row))
    Console(color_system="auto" if colour else None).print(table)


def print_lines(lines: Iterable[Sequence[Span]], *, colour: bool) -> None:
    console = Console(color_system="auto" if colour else None)
    for line in lines:
        text = Text.assemble(*line)
        text.rstrip()
        console.print(text, soft_wrap=True)
