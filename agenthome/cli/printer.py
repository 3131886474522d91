"""All of the CLI's output. A command's result goes to stdout, and everything else to stderr.

Control characters are escaped, so that text from an agent or a file cannot control the terminal.
"""

import os
import re
import select
import shutil
import stat
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TextIO, TypeVar

from agenthome.cli.formatting import (
    Grid,
    Output,
    Patch,
    Remark,
    Styled,
    display_path,
    output_width,
    wrapped,
)
from agenthome.errors import AgenthomeError
from agenthome.util import parallel
from agenthome.util.text import printable

if TYPE_CHECKING:
    from agenthome.cli.terminal import Spinner
    from agenthome.results.progress import Event

T = TypeVar("T")

SCHEMA = 1
_TIE = "\N{NO-BREAK SPACE}"
# The details of an error that its JSON has. The others are for our own code.
_PUBLIC_DETAILS = (
    *("output", "log", "report", "tests", "between", "paths", "violations"),
    *("agents", "not_started", "not_stopped", "synced", "failed", "running"),
)


class Printer:
    def __init__(self, *, as_json: bool) -> None:
        self.as_json = as_json
        self.is_brief = False
        """If so, what a hook or a check prints only passes by the spinner. An error quotes it."""
        self._lock = threading.RLock()
        self._streamed = deque[str](maxlen=200)
        self._spinner: Spinner | None = None

    def progress(self, event: "Event") -> None:
        text = f"{event.agent}: {event.message}" if event.agent else event.message
        with self._lock:
            if event.kind == "step":
                self._spin(text)
            elif event.kind == "output" and self.is_brief:
                if any(map(str.isalpha, event.message)):
                    self._spin(text)
            elif event.kind == "output":
                self._streamed.append(event.message)
                self.remark(f"  {event.agent} | {event.message}")
            elif event.kind == "task":
                self.remark(f"{time.strftime('%H:%M:%S')}  {event.message}")
            else:
                self.say(f"{event.kind}: {text}")

    def result(self, data: object, output: Output, error: AgenthomeError | None = None) -> None:
        """Print how a command ended: `data` as one JSON object with `--json`, or else `output`."""
        self.stop_spinner()
        if self.as_json:
            _write(sys.stdout, _json(_result_object(data, error)))
            return
        self.show(output)
        if error:
            quoted = str(error.details.get("output", "")).splitlines()
            if not set(quoted) <= set(self._streamed):
                self.show(Remark(f"  | {line}") for line in quoted)
            if self.is_brief and (log := error.details.get("log")) and str(log) not in error.hint:
                self.remark(f"  The whole output is in {display_path(Path(str(log)))}")
            self.say(f"error: {error.message}")
            self.say(f"hint: {error.hint}")

    def stream(self, items: Iterable[T], for_people: Callable[[T], str]) -> None:
        """Print a line for each item as it arrives: a JSON object, or `for_people(item)`."""
        parallel.in_thread(_exit_when_reader_closes)
        try:
            for item in items:
                self.show(_json(item) if self.as_json else for_people(item))
        except BrokenPipeError:
            # The reader, such as `head`, closed the pipe. Redirect stdout, or Python would report
            # the broken pipe again at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

    def show(self, output: Output) -> None:
        if isinstance(output, Remark):
            self.remark(output)
        elif isinstance(output, Grid) and not output.rows:
            self.show(output.if_empty)
        elif isinstance(output, Patch):
            sys.stdout.buffer.write(os.fsencode(output))
        elif isinstance(output, Grid | Styled | Path):
            (_draw if sys.stdout.isatty() else _pipe)(output)
        elif isinstance(output, str):
            _write(sys.stdout, printable(output, keep="\t"))
        else:
            for part in output:
                self.show(part)

    def say(self, sentences: str) -> None:
        """A remark that a terminal breaks between words, and never inside a command."""
        lines = [sentences]
        if sys.stderr.isatty():
            joined = re.sub("`[^`]*`", lambda code: code[0].replace(" ", _TIE), sentences)
            lines = wrapped(joined, shutil.get_terminal_size().columns, break_words=False)
        for line in lines:
            self.remark(line.replace(_TIE, " "))

    def remark(self, text: str) -> None:
        if self._spinner:
            self._spinner.console.out(printable(text, keep="\t"), highlight=False)
        else:
            with suppress(OSError):  # A closed pipe must not stop the work half-way.
                _write(sys.stderr, printable(text, keep="\t"))

    def stop_spinner(self) -> None:
        with self._lock:
            if self._spinner:
                self._spinner.stop()
                self._spinner = None

    def _spin(self, text: str) -> None:
        if _supports_styling(sys.stderr):
            from agenthome.cli.terminal import Spinner

            self._spinner = self._spinner or Spinner()
            self._spinner.show(text)


def _result_object(data: object, error: AgenthomeError | None) -> dict[str, object]:
    from agenthome.project.config import schema

    found = {"schema": SCHEMA, "ok": True, **schema.to_json_data(data)}
    if error is None:
        return found
    details = {key: error.details[key] for key in _PUBLIC_DETAILS if key in error.details}
    return {**found, **details, "ok": False, "error": error.as_data()}


def _json(data: object) -> str:
    import json

    from agenthome.project.config import schema

    return json.dumps(schema.to_json_data(data))


def _draw(output: Grid | Styled | Path) -> None:
    if isinstance(output, Path):
        _write(sys.stdout, printable(output, keep="\t"))
        return
    from agenthome.cli import terminal

    colour = _supports_styling(sys.stdout)
    if isinstance(output, Grid):
        terminal.print_table(output.columns(output_width()), colour=colour)
    else:
        terminal.print_lines(output.lines, colour=colour)


def _pipe(output: Grid | Styled | Path) -> None:
    if isinstance(output, Path):
        sys.stdout.buffer.write(os.fsencode(output) + b"\n")
        return
    for line in output.padded(output_width()) if isinstance(output, Grid) else output.lines:
        _write(sys.stdout, "".join(text for text, _ in line).rstrip())


def _supports_styling(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def _exit_when_reader_closes() -> None:
    """Otherwise `events --follow | grep -m1 landed` would hang until the next event is written."""
    if stat.S_ISFIFO(os.fstat(sys.stdout.fileno()).st_mode):
        watcher = select.poll()
        # macOS reports a closed pipe as POLLHUP, and only if that is asked for.
        watcher.register(sys.stdout, select.POLLERR | select.POLLHUP)
        watcher.poll()
        os._exit(0)


def _write(stream: TextIO, text: str) -> None:
    encoding = stream.encoding or "utf-8"
    stream.write(text.encode(encoding, "backslashreplace").decode(encoding) + "\n")
    stream.flush()
