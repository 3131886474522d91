"""`team down`."""

from collections.abc import Sequence

from agenthome.results.agents import Agent
from agenthome.sessions import window
from agenthome.sessions.agent_summary import describe
from agenthome.state import agents, permissions
from agenthome.state.agents import Record
from agenthome.state.context import Context
from agenthome.state.permissions import Action
from agenthome.state.reachable_teams import Teams
from agenthome.util import parallel


def down(teams: Teams, names: Sequence[str] | None) -> list[Agent]:
    def stop(context: Context, record: Record) -> Agent:
        was_running = window.stop(context, record)
        return describe(context, record, ("stop the agent",) if was_running else ())

    for team in teams.all:
        team.tolerate_broken_settings()
    selected = teams.select(names, _everyone_else)
    for context, name in selected:
        permissions.require(context, Action.STOP, name)
    targets = [(context, agents.get(context.store, name)) for context, name in selected]
    return parallel.each(lambda target: stop(*target), targets)


def _everyone_else(context: Context) -> list[str]:
    """Every agent except the caller, which would otherwise stop itself half-way."""
    me = context.caller.agent
    return [record.name for record in context.agents_in_scope() if record != me]
