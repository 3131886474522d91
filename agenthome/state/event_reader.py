"""Reading and following the event log. Only complete lines are read, so no lock is needed."""

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from agenthome.errors import disk_errors
from agenthome.results.agents import LoggedEvent
from agenthome.state import events, secrets
from agenthome.state.context import Context

_POLL_SECONDS = 0.1


def read(contexts: Sequence[Context], agent: str | None, *, follow: bool) -> Iterable[LoggedEvent]:
    """A list of the events so far. With `follow`, an iterator that also yields new events."""
    all_events = _events(contexts, agent, follow=follow)
    return all_events if follow else list(all_events)


def _events(
    contexts: Sequence[Context], agent: str | None, *, follow: bool
) -> Iterator[LoggedEvent]:
    tails = {context: _tail(events.log_file(context)) for context in contexts}
    while True:
        with disk_errors():
            new = [
                event
                for context, tail in tails.items()
                for event in _read_new(context, tail, agent)
            ]
        yield from sorted(new, key=lambda event: event.time) if len(tails) > 1 else new
        if not follow:
            return
        time.sleep(_POLL_SECONDS)


def _read_new(
    context: Context, tail: Iterator[list[bytes]], agent: str | None
) -> list[LoggedEvent]:
    events.collect_inboxes(context)
    parsed = filter(None, (events.parse(line, events.log_file(context)) for line in next(tail)))
    wanted = [e for e in parsed if agent is None or (e.agent or "").lower() == agent.lower()]
    # Mask again, in case a secret was set after the event was logged.
    to_mask = secrets.of_team(context.store) if wanted else {}
    return [replace(event, message=secrets.mask(event.message, to_mask)) for event in wanted]


def _tail(path: Path) -> Iterator[list[bytes]]:
    """On each `next`, yield the new complete lines. Keeps working if `trim` replaces the file."""
    last = b""  # No line is empty.
    while True:
        if not path.exists():
            yield []
            continue
        with path.open("rb") as log:
            lines = _complete_lines(log)
            lines = lines[lines.index(last) + 1 :] if last in lines else lines
            is_replaced = False
            while True:
                last = lines[-1] if lines else last
                yield lines
                if is_replaced:
                    break
                # Check for a replacement before reading, so that the old file is read to its end.
                open_inode = os.fstat(log.fileno()).st_ino
                is_replaced = not path.exists() or path.stat().st_ino != open_inode
                lines = _complete_lines(log)


def _complete_lines(log: BinaryIO) -> list[bytes]:
    *lines, unfinished = log.read().split(b"\n")
    log.seek(-len(unfinished), os.SEEK_CUR)
    return [line for line in lines if line]
