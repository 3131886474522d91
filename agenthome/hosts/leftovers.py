"""What a team has on its hosts that belongs to none of its agents."""

from agenthome.errors import AgenthomeError
from agenthome.hosts import lookup
from agenthome.hosts.kinds.machine import Machine
from agenthome.project.context import Context
from agenthome.results.project import Problem
from agenthome.util import parallel


def find(context: Context) -> list[Problem]:
    """Nothing is ever removed by `--fix`, since nobody knows what such a thing holds."""
    if not lookup.team_name(context):
        return []
    machines = [lookup.machine_of(agent) for agent in context.agents() if agent.host]
    for name in context.settings.hosts:
        try:
            machines.append(lookup.new_machine(context, lookup.find(context, name)))
        except AgenthomeError as error:
            context.warn(f"the host {name} was not searched for leftovers: {error}")
    found = parallel.each(_on, list({machine.host: machine for machine in machines}.values()))
    return list({problem.remedy: problem for problems in found for problem in problems}.values())


def _on(machine: Machine) -> list[Problem]:
    host, kind, problems = machine.host.name, machine.settings.kind, []
    try:
        resources = machine.resources()
    except AgenthomeError as error:
        if error.code not in ("release_missing", "workspace_missing"):  # It has not been used.
            machine.context.warn(f"{host} was not searched for leftovers: {error}")
        return []
    # This is read last, so that an agent that was added meanwhile is known.
    agents, unreadable = machine.context.scan_agents()
    known = {agent.id for agent in agents if agent.host and agent.host.settings.kind == kind}
    for agent_id, description, command in resources:
        if agent_id not in known and not unreadable:
            message = f"{description} on {host} belongs to no agent"
            remedy = f"It may hold work. Take what you need, then run: {command}"
            problems.append(Problem(None, "host_leftover", message, remedy))
    return problems
