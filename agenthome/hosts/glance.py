"""Asking hosts how their agents are. A host that fails makes its agents unknown, and no more."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from agenthome.errors import AgenthomeError, disk_errors
from agenthome.hosts import call, exchange, lookup, mirror
from agenthome.hosts.channel import Patience
from agenthome.hosts.protocol import Request, Snapshot
from agenthome.state import events
from agenthome.state.agent import Agent
from agenthome.state.context import Context

SECONDS_BETWEEN = 3

_PATIENCE = Patience(to_connect=5, in_silence=8, in_all=30)
_MAX_AT_ONCE = 32


def at(
    context: Context, agents: Iterable[Agent], *, for_listing: bool = False
) -> dict[str, Snapshot]:
    """Update the mirrors of those that are on hosts. Returns the snapshots, by agent id.

    All hosts are asked at once, and an SSH host is asked once for all of its agents.
    """
    with ThreadPoolExecutor(_MAX_AT_ONCE) as pool:
        found = pool.map(lambda g: ask(context, g, for_listing), groups(context, agents).values())
        return {agent_id: snapshot for group in found for agent_id, snapshot in group.items()}


@contextmanager
def repeating(glance: Callable[[], None]) -> Iterator[None]:
    """Keep glancing in a thread, so that a dead host holds up nothing else."""
    ended = threading.Event()

    def repeat() -> None:
        while not ended.is_set():
            with suppress(AgenthomeError, OSError):
                glance()
            ended.wait(SECONDS_BETWEEN)

    threading.Thread(target=repeat, daemon=True).start()
    try:
        yield
    finally:
        ended.set()


def groups(context: Context, agents: Iterable[Agent]) -> dict[object, list[Agent]]:
    """The agents that are on hosts, by the machine that answers for them."""
    found: dict[object, list[Agent]] = defaultdict(list)
    for agent in agents if events.is_writable(context) else ():  # A sandbox reaches no host.
        if agent.host and agent.host.team:
            machine = lookup.machine_of(agent)
            found[machine.host if machine.is_shared else agent.id].append(agent)
    return found


def and_revive(context: Context, agents: list[Agent]) -> None:
    """Also start again each Pod or container that stopped by itself, since it may hold a signal."""
    at(context, agents)
    for agent in (agent for agent in agents if agent.host and not agent.operation):
        known = mirror.load(agent)
        if (known.is_stopped and not known.is_down) or known.problem == mirror.OUTDATED:
            try:
                call.touch(agent)
            except AgenthomeError as error:
                mirror.change(agent, problem=error.message)


def warn_of_unknown(context: Context, agents: list[Agent]) -> None:
    for agent in (agent for agent in agents if agent.host):
        if problem := mirror.load(agent).problem:
            agent.warn(problem)


def ask(context: Context, group: list[Agent], for_listing: bool) -> dict[str, Snapshot]:
    """Ask the machine of one of the `groups`."""
    machine = lookup.machine_of(group[0])
    serials = [mirror.load(agent).serial for agent in group]
    watched = tuple(mirror.watched(agent) for agent in group)
    try:
        with disk_errors():
            request = Request(machine.host.team, watched, for_listing=for_listing)
            answer = exchange.send(context, machine, request, _PATIENCE)
            if answer.error:
                raise exchange.as_error(machine, answer, answer.error)
    except AgenthomeError as error:
        for agent, serial in zip(group, serials, strict=True):
            if mirror.load(agent).serial == serial:
                mirror.remember_failure(agent, error)
        return {}
    snapshots = {}
    for agent, serial, snapshot in zip(group, serials, answer.snapshots, strict=False):
        try:
            with disk_errors():
                mirror.apply(agent, snapshot, serial)
            snapshots[agent.id] = snapshot
        except AgenthomeError as error:
            mirror.remember_failure(agent, error)
    return snapshots
