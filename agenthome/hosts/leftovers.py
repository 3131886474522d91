"""What a team has on its hosts that belongs to none of its agents."""

import shlex
import sys
from collections.abc import Iterator

from agenthome.agents.archive import catalog
from agenthome.errors import AgenthomeError
from agenthome.hosts import lookup
from agenthome.hosts.kinds.machine import Machine
from agenthome.hosts.link import exchange
from agenthome.hosts.link.channel import Patience
from agenthome.hosts.link.protocol import Request
from agenthome.project.config import schema
from agenthome.project.context import Context
from agenthome.project.store.records import Placement
from agenthome.results.project import Problem
from agenthome.util import parallel

_TAKE_FIRST = "It may hold work. Take what you need, then run"


def find(context: Context) -> list[Problem]:
    """Nothing is ever removed by `--fix`, since nobody knows what such a thing holds."""
    if not lookup.team_name(context):
        return []
    team = [agent for agent in context.agents() if agent.host]
    hosts = {lookup.machine_of(agent).host for agent in team}
    for name in context.settings.hosts:
        try:
            hosts.add(lookup.settle(context, lookup.find(context, name)))
        except AgenthomeError as error:
            context.warn(f"the host {name} was not searched for leftovers: {error}")
    found = parallel.each(
        lambda host: list(_on(context, host)), sorted(hosts, key=lambda h: h.name)
    )
    return list({problem.remedy: problem for problems in found for problem in problems}.values())


def _on(context: Context, host: Placement) -> Iterator[Problem]:
    machine = lookup.machine(host)
    try:
        made = _on_shared(context, machine) if machine.is_shared else _labelled(machine)
    except AgenthomeError as error:
        context.warn(f"{host.name} was not searched for leftovers: {error}")
        return
    # This is read last, so that an agent that was added meanwhile is known.
    agents, unreadable = context.scan_agents()
    known = {r.id for r in agents if r.host and r.host.settings.kind == host.settings.kind}
    for agent_id, what, command in () if unreadable else made:
        if agent_id not in known:
            message = f"{what} on {host.name} belongs to no agent"
            yield Problem(None, "host_leftover", message, f"{_TAKE_FIRST}: {command}")


def _labelled(machine: Machine) -> list[tuple[str, str, str]]:
    return [
        (made.name.rpartition("-")[2], f"the {made.kind} {made.name}", made.delete_command)
        for made in machine.made_for_team()
    ]


def _on_shared(context: Context, machine: Machine) -> list[tuple[str, str, str]]:
    request = Request(machine.host.team, (), f"{__name__}:{_list_there.__name__}")
    try:
        answer = exchange.send(context, machine, request, Patience(to_connect=5))
    except AgenthomeError as error:
        if error.code == "release_missing":
            return []
        raise
    found = schema.convert(answer.result or [], list[tuple[str, str, str]], machine.host.name)
    ssh = ("ssh", machine.host.settings.target)
    return [(agent_id, what, shlex.join([*ssh, command])) for agent_id, what, command in found]


def _list_there(context: Context) -> list[tuple[str, str, str]]:
    program = [sys.executable, "-m", "agenthome", "-C", str(context.root)]
    live = [
        (r.id, f"the home {r.home}", shlex.join([*program, "team", "retire", r.name, "--force"]))
        for r in context.agents()
    ]
    folders = ((a.record.id, catalog.folder(context, a.id)) for a in catalog.scan(context)[0])
    return live + [(i, f"the archive {f}", shlex.join(["rm", "-r", str(f)])) for i, f in folders]
