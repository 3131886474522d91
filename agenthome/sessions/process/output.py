"""What is kept and shown of a command's output. However much it prints, each part has a bound.

Output goes from `Lines` to the others as texts of many whole lines, since taking each line by
itself would be slower than a command can print.
"""

import os
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self

from agenthome.errors import without_credentials
from agenthome.project.store import secrets
from agenthome.util import files
from agenthome.util.text import count, cut, uncoloured

MAX_LOG_BYTES = 2 << 20

_LOG_START_BYTES = _LEAST_LOG_END_BYTES = MAX_LOG_BYTES // 4
_LINE_END_BYTES = 1 << 14
_LEAST_MARGIN = 1 << 13
_LONGEST_ESCAPE = 6
_TAIL_LINES, _MAX_TAIL_LINE = 40, 2000
# In characters. A short line costs a terminal about as much as one of 100.
_SHOWN_AT_ONCE, _SHOWN_EACH_SECOND, _COST_OF_A_LINE = 1_000_000, 20_000, 100


class Lines:
    """Turns chunks of bytes into whole lines, with no colours and no secrets.

    A very long line loses its middle. Part of a secret cannot be recognised, so a margin on each
    side of that cut is dropped after masking.
    """

    def __init__(self, secrets_to_mask: Mapping[str, str]) -> None:
        self._secrets = secrets_to_mask
        longest = max((len(os.fsencode(value)) for value in secrets_to_mask.values()), default=0)
        self._margin = max(_LEAST_MARGIN, _LONGEST_ESCAPE * longest)
        self._start_of_long_line: bytes | None = None
        self._unfinished = b""

    def completed_by(self, chunk: bytes) -> str:
        """The lines that end in this chunk, each with its line break."""
        whole, line_break, self._unfinished = (self._unfinished + chunk).rpartition(b"\n")
        text = self._finish(whole) + "\n" if line_break else ""
        kept = _LINE_END_BYTES + self._margin
        if len(self._unfinished) > 4 * kept:
            self._start_of_long_line = self._start_of_long_line or self._unfinished[:kept]
            self._unfinished = self._unfinished[-kept:]
        return text

    def rest(self) -> str:
        return self.completed_by(b"\n") if self._unfinished else ""

    def _finish(self, lines: bytes) -> str:
        if self._start_of_long_line is None:
            return self._clean(lines)
        start, self._start_of_long_line = self._clean(self._start_of_long_line), None
        end, *others = map(self._clean, lines.split(b"\n", 1))
        joined = f"{start[: -self._margin]} [part of this line is left out] {end[self._margin :]}"
        return "\n".join([joined, *others])

    def _clean(self, raw: bytes) -> str:
        masked = secrets.mask(uncoloured(os.fsdecode(raw)), self._secrets)
        return without_credentials(masked).replace("\r\n", "\n").rstrip("\r")


class Log:
    """A file with the start and the end of the output. With no path, nothing is kept."""

    def __init__(self, path: Path | None) -> None:
        if path:
            files.write(path, "", 0o600)
        self._file = path.open("r+b") if path else None
        self._start_bytes, self._total_bytes = 0, 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._file:
            self._file.close()

    def add(self, text: str) -> None:
        if self._file is None:
            return
        file, raw = self._file, files.as_bytes(text)
        self._total_bytes += len(raw)
        if file.tell() + len(raw) > MAX_LOG_BYTES:
            file.seek(0)
            everything = file.read() + raw
            start = everything.rfind(b"\n", 0, _LOG_START_BYTES) + 1
            start = self._start_bytes = self._start_bytes or start
            end = everything[-_LEAST_LOG_END_BYTES:].partition(b"\n")[2]
            left_out = self._total_bytes - start - len(end)
            raw = f"[agenthome left out {left_out} bytes here]\n".encode() + end
            file.truncate(file.seek(start))
        file.write(raw)
        file.flush()


class Tail:
    """The last lines."""

    def __init__(self) -> None:
        self._lines = deque[str](maxlen=_TAIL_LINES)

    @property
    def lines(self) -> tuple[str, ...]:
        return tuple(cut(line, _MAX_TAIL_LINE) for line in self._lines)

    def add(self, text: str) -> None:
        self._lines.extend(text[:-1].rsplit("\n", _TAIL_LINES))


class Display:
    """Passes on lines as they come. It skips some of a flood, which would slow the command."""

    def __init__(self, show: Callable[[str], object], seconds: Callable[[], float]) -> None:
        self._show, self._seconds = show, seconds
        self._spent = self._skipped = 0

    def add(self, text: str) -> None:
        position, allowed = 0, _SHOWN_AT_ONCE + _SHOWN_EACH_SECOND * int(self._seconds())
        while position < len(text) and self._spent < allowed:
            self._tell_of_skipped()
            end = text.index("\n", position)
            self._show(text[position:end])
            self._spent += max(end - position, _COST_OF_A_LINE)
            position = end + 1
        self._skipped += text.count("\n", position)

    def finish(self, tail: Sequence[str]) -> None:
        """The end is always shown."""
        unseen = tail[max(0, len(tail) - self._skipped) :]
        self._skipped -= len(unseen)
        self._tell_of_skipped()
        for line in unseen:
            self._show(line)

    def _tell_of_skipped(self) -> None:
        if self._skipped:
            self._show(f"[{count(self._skipped, 'line')} not shown]")
            self._skipped = 0
