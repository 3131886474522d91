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
from agenthome.state.agents import Record
from agenthome.state.context import Context

SECONDS_BETWEEN = 3

_PATIENCE = Patience(to_connect=5, in_silence=8, in_all=30)
_MAX_AT_ONCE = 32


def at(
    context: Context, records: Iterable[Record], *, for_listing: bool = False
) -> dict[str, Snapshot]:
    """Update the mirrors of those that are on hosts. Returns the snapshots, by agent id.

    All hosts are asked at once, and an SSH host is asked once for all of its agents.
    """
    with ThreadPoolExecutor(_MAX_AT_ONCE) as pool:
        found = pool.map(lambda g: ask(context, g, for_listing), groups(context, records).values())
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


def groups(context: Context, records: Iterable[Record]) -> dict[object, list[Record]]:
    """The agents that are on hosts, by the machine that answers for them."""
    found: dict[object, list[Record]] = defaultdict(list)
    for record in records if events.is_writable(context) else ():  # A sandbox reaches no host.
        if record.host and record.host.team:
            machine = lookup.machine_of(context, record)
            found[machine.host if machine.is_shared else record.id].append(record)
    return found


def and_revive(context: Context, records: list[Record]) -> None:
    """Also start again each Pod or container that stopped by itself, since it may hold a signal."""
    at(context, records)
    for record in (record for record in records if record.host and not record.operation):
        known = mirror.load(context, record)
        if (known.is_stopped and not known.is_down) or known.problem == mirror.OUTDATED:
            try:
                call.touch(context, record)
            except AgenthomeError as error:
                mirror.change(context, record, problem=error.message)


def warn_of_unknown(context: Context, records: list[Record]) -> None:
    for record in (record for record in records if record.host):
        if problem := mirror.load(context, record).problem:
            context.warn(problem, record.name)


def ask(context: Context, group: list[Record], for_listing: bool) -> dict[str, Snapshot]:
    """Ask the machine of one of the `groups`."""
    machine = lookup.machine_of(context, group[0])
    serials = [mirror.load(context, record).serial for record in group]
    watched = tuple(mirror.watched(context, record) for record in group)
    try:
        with disk_errors():
            request = Request(machine.host.team, watched, for_listing=for_listing)
            answer = exchange.send(context, machine, request, _PATIENCE)
            if answer.error:
                raise exchange.as_error(machine, answer, answer.error)
    except AgenthomeError as error:
        for record, serial in zip(group, serials, strict=True):
            if mirror.load(context, record).serial == serial:
                mirror.remember_failure(context, record, error)
        return {}
    snapshots = {}
    for record, serial, snapshot in zip(group, serials, answer.snapshots, strict=False):
        try:
            with disk_errors():
                mirror.apply(context, record, snapshot, serial)
            snapshots[record.id] = snapshot
        except AgenthomeError as error:
            mirror.remember_failure(context, record, error)
    return snapshots
