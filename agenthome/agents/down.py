"""`team down`."""

from collections.abc import Sequence

from agenthome.agents.summary import describe
from agenthome.errors import AgenthomeError, collecting, combined
from agenthome.project import permissions
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.permissions import Permission
from agenthome.project.reachable_teams import Teams
from agenthome.results.agents import AgentSummary
from agenthome.util import parallel


def down(teams: Teams, names: Sequence[str] | None) -> list[AgentSummary]:
    for team in teams.all:
        team.tolerate_broken_settings()
    selected = teams.select(names, _everyone_else)
    for context, name in selected:
        permissions.require(context, Permission.STOP, name)
    targets = [context.agent(name) for context, name in selected]
    errors: dict[Agent, AgenthomeError] = {}

    def attempt(agent: Agent) -> AgentSummary | None:
        with collecting(errors, agent):
            return describe(agent, agent.site.stop())
        return None

    stopped = list(filter(None, parallel.each(attempt, targets)))
    if errors:
        failed = [(agent.name, errors[agent]) for agent in sorted(errors, key=lambda a: a.name)]
        raise combined(failed, "stop", "not_stopped", agents=stopped)
    return stopped


def _everyone_else(context: Context) -> list[str]:
    """Every agent except the caller, which would otherwise stop itself half-way."""
    me = context.caller.agent
    return [agent.name for agent in context.agents_in_scope() if agent != me]
