"""`events`. What happens on a host reaches the log when the host is asked, so this asks."""

import sys
from collections.abc import Iterable, Iterator, Sequence

from agenthome.errors import InputError
from agenthome.project.context import Context
from agenthome.project.site import SECONDS_BETWEEN_POLLS
from agenthome.project.store import event_reader
from agenthome.results.agents import LoggedEvent
from agenthome.util import parallel


def read(
    contexts: Sequence[Context], agent: str | None, last: int | None, *, follow: bool
) -> Iterable[LoggedEvent]:
    if last is not None and not 0 <= last <= sys.maxsize:
        hint = "Give 0 or more, or leave it out for all."
        raise InputError("usage", f"--last cannot be {last}", hint)
    if follow:
        return _follow(contexts, agent, last)
    _ask_hosts(contexts, agent)
    return event_reader.read(contexts, agent, last, follow=False)


def _follow(
    contexts: Sequence[Context], agent: str | None, last: int | None
) -> Iterator[LoggedEvent]:
    with parallel.repeating(lambda: _ask_hosts(contexts, agent), SECONDS_BETWEEN_POLLS):
        yield from event_reader.read(contexts, agent, last, follow=True)


def _ask_hosts(contexts: Sequence[Context], name: str | None) -> None:
    for context in contexts:
        context.sites.poll(
            a for a in context.agents() if not name or a.name.lower() == name.lower()
        )
