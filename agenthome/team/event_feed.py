"""`events`. What happens on a host reaches the log when the host is asked, so this asks."""

import heapq
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain

from agenthome.errors import InputError, disk_errors
from agenthome.project.context import Context
from agenthome.project.site import SECONDS_BETWEEN_POLLS
from agenthome.project.store import events
from agenthome.project.store.event_reader import Follower
from agenthome.results.agents import LoggedEvent
from agenthome.util import parallel

_POLL_SECONDS = 0.1


def read(
    contexts: Sequence[Context], agent: str | None, last: int | None, *, follow: bool
) -> Iterable[LoggedEvent]:
    if last is not None and not 0 <= last <= sys.maxsize:
        hint = "Give 0 or more, or leave it out for all."
        raise InputError("usage", f"--last cannot be {last}", hint)
    followers = [Follower(context, agent, last) for context in contexts]
    ask_hosts = partial(_ask_hosts, contexts, agent)
    if follow:
        return _follow(followers, last, ask_hosts)
    ask_hosts()
    return list(_new_events(followers, last))


def _follow(
    followers: list[Follower], last: int | None, ask_hosts: Callable[[], None]
) -> Iterator[LoggedEvent]:
    with parallel.repeating(ask_hosts, SECONDS_BETWEEN_POLLS):
        while True:
            yield from _new_events(followers, last)
            last = None
            time.sleep(_POLL_SECONDS)


def _new_events(followers: list[Follower], last: int | None) -> Iterator[LoggedEvent]:
    with disk_errors():
        for follower in followers:
            events.collect_inboxes(follower.context)
        if last is None:
            logs = (chain.from_iterable(iter(follower.read, [])) for follower in followers)
            yield from heapq.merge(*logs, key=lambda event: event.time)
        else:
            ends = (follower.read() for follower in followers)
            yield from list(heapq.merge(*ends, key=lambda event: event.time))[-last:]


def _ask_hosts(contexts: Sequence[Context], name: str | None) -> None:
    for context in contexts:
        wanted = (a for a in context.agents() if not name or a.name.lower() == name.lower())
        context.sites.poll(wanted)
