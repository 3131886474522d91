"""All of the CLI's output. A command's result goes to stdout, and everything else to stderr.

Control characters are escaped, so that text from an agent or a file cannot control the terminal.
"""

import json
import os
import select
import shutil
import stat
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TextIO, TypeVar

from agenthome.errors import AgenthomeError
from agenthome.project.config import schema
from agenthome.results.progress import Event
from agenthome.util.text import printable

SCHEMA = 1

T = TypeVar("T")


class Screen:
    def __init__(self) -> None:
        from agenthome.cli import terminal

        self.as_json = False
        self._lock = threading.RLock()
        self._streamed = deque[str](maxlen=200)
        self._spinner: terminal.Spinner | None = None

    def progress(self, event: Event) -> None:
        text = f"{event.agent}: {event.message}" if event.agent else event.message
        with self._lock:
            if event.kind == "step":
                self._spin(text)
            elif event.kind == "output":
                self._streamed.append(event.message)
                self.print_stderr(f"  {event.agent} | {event.message}")
            elif event.kind == "task":
                self.print_stderr(f"{time.strftime('%H:%M:%S')}  {event.message}")
            else:
                self.print_stderr(f"{event.kind}: {text}")

    def answer(self, data: object, for_people: Callable[[], object]) -> None:
        """Print a result: `data` as one JSON object with `--json`, or else call `for_people`."""
        self.stop_spinner()
        if self.as_json:
            result = {"schema": SCHEMA, "ok": True, **schema.to_json_data(data)}
            _write(sys.stdout, json.dumps(result))
        else:
            for_people()

    def stream(self, items: Iterable[T], for_people: Callable[[T], str]) -> None:
        """Print a line for each item as it arrives: a JSON object, or `for_people(item)`."""
        threading.Thread(target=_exit_when_reader_closes, daemon=True).start()
        try:
            for item in items:
                text = json.dumps(schema.to_json_data(item)) if self.as_json else for_people(item)
                self.line(text)
        except BrokenPipeError:
            # The reader, such as `head`, closed the pipe. Redirect stdout, or Python would report
            # the broken pipe again at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

    def verdict(
        self, data: object, refusal: AgenthomeError | None, show: Callable[[], object]
    ) -> None:
        """Print the result of a check. If the check failed, then raise `refusal`."""
        if refusal is None:
            self.answer(data, show)
            return
        refusal.details |= schema.to_json_data(data)
        if not self.as_json:
            self.answer(data, show)
        raise refusal

    def error(self, error: AgenthomeError) -> None:
        self.stop_spinner()
        if self.as_json:
            fields = {"code": error.code, "message": error.message, "hint": error.hint}
            self.answer({**error.details, "ok": False, "error": fields}, lambda: None)
            return
        output = str(error.details.get("output", "")).splitlines()
        for line in [] if set(output) <= set(self._streamed) else output:
            self.print_stderr(f"  | {line}")
        self.print_stderr(f"error: {error.message}")
        self.print_stderr(f"hint: {error.hint}")

    def line(self, text: object = "") -> None:
        _write(sys.stdout, printable(text, keep="\t"))

    def lines(self, texts: Iterable[object]) -> None:
        for text in texts:
            self.line(text)

    def path(self, path: Path) -> None:
        """Print a path. When piped, write its exact bytes so that a script can use it."""
        if sys.stdout.isatty():
            self.line(path)
        else:
            sys.stdout.buffer.write(os.fsencode(path) + b"\n")

    def patch(self, text: str) -> None:
        """Print a diff. When piped, write its exact bytes so that `git apply` can use it."""
        from agenthome.cli import terminal

        if sys.stdout.isatty():
            lines = (
                printable(line.removesuffix("\r"), keep="\t") for line in text.split("\n")[:-1]
            )
            terminal.print_patch(lines, sys.stdout, colour=_supports_styling(sys.stdout))
        else:
            sys.stdout.buffer.write(os.fsencode(text))

    def print_stderr(self, text: str) -> None:
        if self._spinner:
            self._spinner.print_above(printable(text, keep="\t"))
        else:
            with suppress(OSError):  # A closed pipe must not stop the work half-way.
                _write(sys.stderr, printable(text, keep="\t"))

    def table(self, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """Columns that are empty in every row are left out."""
        from agenthome.cli import terminal

        cells = [["" if cell is None else printable(cell) for cell in row] for row in rows]
        used = [n for n in range(len(headings)) if any(row[n] for row in cells)]
        grid = [[row[n] for n in used] for row in (headings, *cells)]
        if sys.stdout.isatty():
            terminal.print_table(grid, sys.stdout, colour=_supports_styling(sys.stdout))
            return
        widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
        self.lines("  ".join(map(str.ljust, row, widths)).rstrip() for row in grid)

    def width(self) -> int | None:
        """The terminal's width. None when the output is piped."""
        return shutil.get_terminal_size().columns if sys.stdout.isatty() else None

    def stop_spinner(self) -> None:
        with self._lock:
            if self._spinner:
                self._spinner.stop()
                self._spinner = None

    def _spin(self, text: str) -> None:
        from agenthome.cli import terminal

        if not _supports_styling(sys.stderr):
            return
        self._spinner = self._spinner or terminal.Spinner(sys.stderr)
        self._spinner.show(text)


def display_path(path: Path | None) -> str | None:
    """The path from the current folder if it is inside or beside that, and otherwise unchanged."""
    if path is None:
        return None
    with suppress(OSError):
        here = Path.cwd()
        if path.is_relative_to(here) or (len(here.parts) > 2 and path.is_relative_to(here.parent)):
            return os.path.relpath(path, here)
    return str(path)


def _supports_styling(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def _exit_when_reader_closes() -> None:
    """Otherwise `events --follow | grep -m1 landed` would hang until the next event is written."""
    if stat.S_ISFIFO(os.fstat(sys.stdout.fileno()).st_mode):
        watcher = select.poll()
        watcher.register(sys.stdout, select.POLLERR)
        watcher.poll()
        os._exit(0)


def _write(stream: TextIO, text: str) -> None:
    encoding = stream.encoding or "utf-8"
    stream.write(text.encode(encoding, "backslashreplace").decode(encoding) + "\n")
    stream.flush()
