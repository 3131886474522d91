"""`events`. What happens on a host reaches the log when the host is asked, so this asks."""

import sys
from collections.abc import Iterable, Iterator, Sequence

from agenthome import hosts
from agenthome.errors import InputError
from agenthome.results.agents import LoggedEvent
from agenthome.state import event_reader
from agenthome.state.context import Context


def read(
    contexts: Sequence[Context], agent: str | None, last: int | None, *, follow: bool
) -> Iterable[LoggedEvent]:
    if last is not None and not 0 <= last <= sys.maxsize:
        raise InputError(
            "usage", f"--last cannot be {last}", "Give 0 or more, or leave it out for all."
        )
    if follow:
        return _follow(contexts, agent, last)
    _ask_hosts(contexts, agent)
    return event_reader.read(contexts, agent, last, follow=False)


def _follow(
    contexts: Sequence[Context], agent: str | None, last: int | None
) -> Iterator[LoggedEvent]:
    with hosts.glance.repeating(lambda: _ask_hosts(contexts, agent)):
        yield from event_reader.read(contexts, agent, last, follow=True)


def _ask_hosts(contexts: Sequence[Context], agent: str | None) -> None:
    for context in contexts:
        remote = (agent for agent in context.agents() if agent.host)
        if wanted := [r for r in remote if agent is None or r.name.lower() == agent.lower()]:
            hosts.glance.at(context, wanted)
