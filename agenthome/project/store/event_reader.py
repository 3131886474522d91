"""Following the event log, in memory that does not grow with it."""

import json
import os
import re
import weakref
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import islice
from typing import BinaryIO

from agenthome.project.context import Context
from agenthome.project.store import events, secrets
from agenthome.results.agents import LoggedEvent
from agenthome.util import log_lines

_ID = rb'"id": ?("[^"]+")'


class Follower:
    """Reads one team's log again and again. It keeps its place if `trim` replaces the file."""

    def __init__(self, context: Context, agent: str | None = None, last: int | None = None) -> None:
        """With `last`, the first read gives only that many of the events so far."""
        self.context, self._agent, self._last = context, agent, last
        self._word = b"" if agent is None else json.dumps(agent.lower()).encode()
        """A line without this is not parsed, which is what takes the time."""
        self._path = events.log_file(context)
        self._log: BinaryIO | None = None
        self._position = 0
        """This never passes a line that is refused, as one from a later release is."""
        self._open_files = ExitStack()
        weakref.finalize(self, self._open_files.close)

    def read(self) -> list[LoggedEvent]:
        """The next events. They come in batches, and an empty one means that there are no more."""
        if self._log is None and self._path.exists():
            self._log = self._open_files.enter_context(self._path.open("rb"))
        if self._log is None:
            found = []
        elif self._last is None:
            found = self._next(self._log)
        else:
            found = self._newest(self._log)
        self._last = None
        # A line may have been read just before its value became a secret.
        to_mask = secrets.of_team(self.context.store) if found else {}
        return [replace(event, message=secrets.mask(event.message, to_mask)) for event in found]

    def _newest(self, log: BinaryIO) -> list[LoggedEvent]:
        _, end = next(log_lines.backwards(log), (b"", 0))
        lines = (line for line, place in log_lines.backwards(log, self._word) if place <= end)
        found = list(islice(self._wanted(lines), self._last))
        self._position = end
        return found[::-1]

    def _next(self, log: BinaryIO) -> list[LoggedEvent]:
        while True:
            # Check for a replacement before reading, so that the old file is read to its end.
            is_replaced = self._is_replaced(log)
            lines, end = log_lines.after(log, self._position)
            if end > self._position:
                found = list(self._wanted(line for line in lines if self._word in line.lower()))
                self._position = end
                if found:
                    return found
            elif is_replaced:
                log = self._move_on_from(log)
            else:
                return []

    def _is_replaced(self, log: BinaryIO) -> bool:
        return self._path.exists() and self._path.stat().st_ino != os.fstat(log.fileno()).st_ino

    def _move_on_from(self, old: BinaryIO) -> BinaryIO:
        """Open the new file, at the place where the old one ended."""
        new = self._open_files.enter_context(self._path.open("rb"))
        self._log, self._position = new, _place_after(old, new)
        old.close()
        return new

    def _wanted(self, lines: Iterable[bytes]) -> Iterator[LoggedEvent]:
        for event in filter(None, (events.parse(line, self._path) for line in lines)):
            if self._agent is None or (event.agent or "").lower() == self._agent.lower():
                yield event


def _place_after(old: BinaryIO, new: BinaryIO) -> int:
    """Only a line's id is compared, since the rest changes if a secret is removed from it."""
    for line, _ in log_lines.backwards(old):
        if last_id := re.search(_ID, line):
            return next((place for _, place in log_lines.backwards(new, last_id[1])), 0)
    return 0
