"""Following the event log. Only complete lines are read, so no lock is needed."""

import os
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from agenthome.project.context import Context
from agenthome.project.store import events, secrets
from agenthome.results.agents import LoggedEvent


class Follower:
    """Reads one team's log again and again."""

    def __init__(self, context: Context, agent: str | None = None, last: int | None = None) -> None:
        """With `last`, the first read gives only that many of the events so far."""
        self.context, self._agent, self._last = context, agent, last
        self._path = events.log_file(context)
        self._tail = _tail(self._path)
        self._unread: list[bytes] = []
        """Lines stay here while one of them is refused, as from a later release."""

    def read(self) -> list[LoggedEvent]:
        """The events since the previous read."""
        try:
            self._unread += next(self._tail)
        except OSError:  # That ended the generator. Start another, and repeat no event.
            self._tail, self._last = _tail(self._path), self._last or 0
            raise
        parsed = filter(None, (events.parse(line, self._path) for line in reversed(self._unread)))
        newest = list(islice(filter(self._is_wanted, parsed), self._last))
        self._last, self._unread = None, []
        # A line may have been read just before its value became a secret.
        to_mask = secrets.of_team(self.context.store) if newest else {}
        return [replace(e, message=secrets.mask(e.message, to_mask)) for e in reversed(newest)]

    def _is_wanted(self, event: LoggedEvent) -> bool:
        return self._agent is None or (event.agent or "").lower() == self._agent.lower()


def _tail(path: Path) -> Iterator[list[bytes]]:
    """On each `next`, yield the new complete lines. Keeps working if `trim` replaces the file."""
    last = b""  # No id is empty.
    while True:
        if not path.exists():
            yield []
            continue
        with path.open("rb") as log:
            lines = _complete_lines(log)
            ids = list(map(_id_of, lines)) if last else []
            lines = lines[ids.index(last) + 1 :] if last in ids else lines
            is_replaced = False
            while True:
                last = _id_of(lines[-1]) if lines else last
                yield lines
                if is_replaced:
                    break
                # Check for a replacement before reading, so that the old file is read to its end.
                open_inode = os.fstat(log.fileno()).st_ino
                is_replaced = not path.exists() or path.stat().st_ino != open_inode
                lines = _complete_lines(log)


def _id_of(line: bytes) -> bytes:
    """The id comes last. The rest of the line changes if a secret is removed from it."""
    return line.rpartition(b'"id":')[2].strip()


def _complete_lines(log: BinaryIO) -> list[bytes]:
    *lines, unfinished = log.read().split(b"\n")
    log.seek(-len(unfinished), os.SEEK_CUR)
    return [line for line in lines if line]
