"""`team down`."""

from collections.abc import Sequence

from agenthome import hosts
from agenthome.errors import AgenthomeError, RefusedError, combined
from agenthome.results.agents import AgentSummary
from agenthome.sessions import saved_output, window
from agenthome.sessions.agent_summary import describe
from agenthome.state import permissions
from agenthome.state.agent import Agent
from agenthome.state.context import Context
from agenthome.state.permissions import Action
from agenthome.state.reachable_teams import Teams
from agenthome.util import parallel


def down(teams: Teams, names: Sequence[str] | None) -> list[AgentSummary]:
    for team in teams.all:
        team.tolerate_broken_settings()
    selected = teams.select(names, _everyone_else)
    for context, name in selected:
        permissions.require(context, Action.STOP, name)
    targets = [context.agent(name) for context, name in selected]
    errors: dict[str, AgenthomeError] = {}

    def attempt(agent: Agent) -> AgentSummary | None:
        try:
            return stop(agent)
        except AgenthomeError as error:
            errors[agent.name] = error
            return None

    stopped = list(filter(None, parallel.each(attempt, targets)))
    if errors:
        raise combined(dict(sorted(errors.items())), "stop", "not_stopped", agents=stopped)
    return stopped


def stop(agent: Agent) -> AgentSummary:
    if agent.host and not agent.host.settings.is_shared:
        return describe(agent, _stop_with_machine(agent))
    return describe(agent, ("stop the agent",) if window.stop(agent) else ())


def _stop_with_machine(agent: Agent) -> tuple[str, ...]:
    """The last calls bring its commits and its output here, so that they can still be read."""
    machine, steps = hosts.lookup.machine_of(agent), []
    state = machine.condition(20).state
    if state == "running" and hosts.mirror.load(agent).workspace:
        try:
            steps += ["stop the agent"] if window.stop(agent) else []
            saved_output.save(agent, window.output(agent))
        except RefusedError as error:  # Stopping the machine stops the agent too.
            agent.warn(error.message)
    if state in ("running", "starting"):
        machine.stop()
        steps += [f"stop its {machine.noun}"]
    if state != "missing":
        hosts.mirror.change(agent, is_down=True, problem=None)
    return tuple(steps)


def _everyone_else(context: Context) -> list[str]:
    """Every agent except the caller, which would otherwise stop itself half-way."""
    me = context.caller.agent
    return [agent.name for agent in context.agents_in_scope() if agent != me]
