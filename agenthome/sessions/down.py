"""`team down`."""

from collections.abc import Sequence

from agenthome import hosts
from agenthome.errors import AgenthomeError, RefusedError, combined
from agenthome.results.agents import Agent
from agenthome.sessions import saved_output, window
from agenthome.sessions.agent_summary import describe
from agenthome.state import agents, permissions
from agenthome.state.agents import Record
from agenthome.state.context import Context
from agenthome.state.permissions import Action
from agenthome.state.reachable_teams import Teams
from agenthome.util import parallel


def down(teams: Teams, names: Sequence[str] | None) -> list[Agent]:
    for team in teams.all:
        team.tolerate_broken_settings()
    selected = teams.select(names, _everyone_else)
    for context, name in selected:
        permissions.require(context, Action.STOP, name)
    targets = [(context, agents.get(context.store, name)) for context, name in selected]
    errors: dict[str, AgenthomeError] = {}

    def attempt(context: Context, record: Record) -> Agent | None:
        try:
            return stop(context, record)
        except AgenthomeError as error:
            errors[record.name] = error
            return None

    stopped = list(filter(None, parallel.each(lambda target: attempt(*target), targets)))
    if errors:
        raise combined(dict(sorted(errors.items())), "stop", "not_stopped", agents=stopped)
    return stopped


def stop(context: Context, record: Record) -> Agent:
    if record.host and not record.host.settings.is_shared:
        return describe(context, record, _stop_with_machine(context, record))
    return describe(context, record, ("stop the agent",) if window.stop(context, record) else ())


def _stop_with_machine(context: Context, record: Record) -> tuple[str, ...]:
    """The last calls bring its commits and its output here, so that they can still be read."""
    machine, steps = hosts.lookup.machine_of(context, record), []
    state = machine.condition(20).state
    if state == "running" and hosts.mirror.load(context, record).workspace:
        try:
            steps += ["stop the agent"] if window.stop(context, record) else []
            saved_output.save(context, record, window.output(context, record))
        except RefusedError as error:  # Stopping the machine stops the agent too.
            context.warn(error.message, record.name)
    if state in ("running", "starting"):
        machine.stop()
        steps += [f"stop its {machine.noun}"]
    if state != "missing":
        hosts.mirror.change(context, record, is_down=True, problem=None)
    return tuple(steps)


def _everyone_else(context: Context) -> list[str]:
    """Every agent except the caller, which would otherwise stop itself half-way."""
    me = context.caller.agent
    return [record.name for record in context.agents_in_scope() if record != me]
