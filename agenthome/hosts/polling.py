"""Asking hosts how their agents are. A host that fails makes its agents unknown, and no more."""

from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from agenthome.errors import AgenthomeError, disk_errors
from agenthome.hosts import lookup, mirror
from agenthome.hosts.link import call
from agenthome.hosts.link.channel import Timeouts
from agenthome.hosts.link.protocol import HostRequest, Snapshot
from agenthome.project.agent import Agent
from agenthome.project.store import events

TIMEOUTS = Timeouts(to_connect=5, in_silence=8, in_all=30)
_MAX_AT_ONCE = 32


def poll(agents: list[Agent], *, wake: bool) -> dict[Agent, str]:
    snapshots(agents)
    for agent in (agent for agent in agents if wake and not agent.operation):
        known = mirror.load(agent)
        if (known.is_stopped and not known.is_down) or known.lacks_release:
            try:
                call.touch(agent)
            except AgenthomeError as error:
                mirror.change(agent, problem=error.message)
    return {agent: problem for agent in agents if (problem := mirror.load(agent).problem)}


def snapshots(agents: Iterable[Agent], *, for_listing: bool = False) -> dict[str, Snapshot]:
    """Update the mirrors, and return what was said, by agent id. All hosts are asked at once."""
    with ThreadPoolExecutor(_MAX_AT_ONCE) as pool:
        found = pool.map(partial(ask, for_listing=for_listing), groups(agents).values())
        return {agent_id: snapshot for group in found for agent_id, snapshot in group.items()}


def groups(agents: Iterable[Agent]) -> dict[object, list[Agent]]:
    """The agents that are on hosts, by the machine that answers for them."""
    found: dict[object, list[Agent]] = defaultdict(list)
    for agent in agents:
        # A sandbox reaches no host.
        if agent.host and agent.host.team and events.is_writable(agent.context):
            machine = lookup.machine_of(agent)
            found[machine.host if machine.is_shared else agent.id].append(agent)
    return found


def ask(group: list[Agent], for_listing: bool) -> dict[str, Snapshot]:
    """Ask the machine of one of the `groups`."""
    machine = lookup.machine_of(group[0])
    serials = [mirror.load(agent).serial for agent in group]
    try:
        with disk_errors():
            watched = tuple(map(mirror.watched, group))
            answer = call.send(machine, HostRequest(watched, for_listing=for_listing), TIMEOUTS)
            if answer.error:
                raise call.as_error(machine, answer, answer.error)
    except AgenthomeError as error:
        for agent, serial in zip(group, serials, strict=True):
            if mirror.load(agent).serial == serial:
                mirror.remember_failure(agent, error)
        return {}
    found = {}
    for agent, serial, snapshot in zip(group, serials, answer.snapshots, strict=False):
        try:
            with disk_errors():
                mirror.apply(agent, snapshot, serial)
            found[agent.id] = snapshot
        except AgenthomeError as error:
            mirror.remember_failure(agent, error)
    return found
