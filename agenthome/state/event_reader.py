"""Reading and following the event log. This takes only whole lines, so it needs no lock."""

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from agenthome.errors import disk_errors
from agenthome.results import LoggedEvent
from agenthome.state import events, secrets
from agenthome.state.context import Context

_POLL_SECONDS = 0.1


def read(contexts: Sequence[Context], agent: str | None, *, follow: bool) -> Iterable[LoggedEvent]:
    """A list of the events so far. With `follow`, an iterator that goes on with each new one."""
    found = _events(contexts, agent, follow=follow)
    return found if follow else list(found)


def _events(
    contexts: Sequence[Context], agent: str | None, *, follow: bool
) -> Iterator[LoggedEvent]:
    tails = {context: _tail(events.log_file(context)) for context in contexts}
    while True:
        with disk_errors():
            new = [event for context, tail in tails.items() for event in _new(context, tail, agent)]
        yield from sorted(new, key=lambda event: event.time) if len(tails) > 1 else new
        if not follow:
            return
        time.sleep(_POLL_SECONDS)


def _new(context: Context, tail: Iterator[list[bytes]], agent: str | None) -> list[LoggedEvent]:
    events.collect_inboxes(context)
    parsed = filter(None, (events.parse(line, events.log_file(context)) for line in next(tail)))
    wanted = [
        event for event in parsed if agent is None or (event.agent or "").lower() == agent.lower()
    ]
    # Mask again, for a secret that was set after the event was logged.
    hidden = secrets.of_team(context.store) if wanted else {}
    return [replace(event, message=secrets.mask(event.message, hidden)) for event in wanted]


def _tail(path: Path) -> Iterator[list[bytes]]:
    """Each time it is asked, the whole lines that are new. It carries on when `trim` replaces the file."""
    last = b""
    while True:
        if not path.exists():
            yield []
            continue
        with path.open("rb") as log:
            lines = _whole_lines(log)
            lines = lines[lines.index(last) + 1 :] if last in lines else lines
            is_replaced = False
            while True:
                last = lines[-1] if lines else last
                yield lines
                if is_replaced:
                    break
                # In this order, so that the old file is read to its end.
                is_replaced = (
                    not path.exists() or path.stat().st_ino != os.fstat(log.fileno()).st_ino
                )
                lines = _whole_lines(log)


def _whole_lines(log: BinaryIO) -> list[bytes]:
    *lines, unfinished = log.read().split(b"\n")
    log.seek(-len(unfinished), os.SEEK_CUR)
    return lines
