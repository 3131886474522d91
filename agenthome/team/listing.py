"""`status`. It takes no agent's lock, so it can run beside anything."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from agenthome.git import refs
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.reachable_teams import Teams
from agenthome.project.store import journal
from agenthome.results.agents import AgentSummary
from agenthome.tasks.agent_status import inspect_all
from agenthome.team.overview import next_command

if TYPE_CHECKING:
    from agenthome.hosts.link.protocol import Snapshot


def list_live(teams: Teams) -> list[AgentSummary]:
    return [agent for context in teams.all for agent in _list_team(context)]


def _list_team(context: Context) -> list[AgentSummary]:
    agents, unreadable = scan(context)
    on_hosts = [agent for agent in agents if agent.host]
    snapshots = {}
    if on_hosts:
        from agenthome.hosts import polling

        snapshots = polling.snapshots(on_hosts, for_listing=True)
    team = [*listed(context, agents, snapshots), *unreadable]
    return sorted(team, key=lambda summary: summary.name.lower())


def listed(
    context: Context, agents: list[Agent], snapshots: "Mapping[str, Snapshot]"
) -> list[AgentSummary]:
    """This asks no host. `snapshots` has what the hosts said, by agent id."""
    found = inspect_all(context, [agent for agent in agents if not agent.host])
    if on_hosts := [agent for agent in agents if agent.host]:
        from agenthome.hosts import listing

        found += listing.describe_all(context, on_hosts, snapshots)
    by_name = {agent.name.lower(): agent for agent in agents}
    tips = refs.branches(context.repo) if any(row.files for row in found) else {}
    return [_with_advice(by_name[row.name.lower()], row, tips) for row in found]


def _with_advice(agent: Agent, row: AgentSummary, tips: Mapping[str, str]) -> AgentSummary:
    if row.lands_on and row.lands_on != agent.target_branch:  # That branch has been deleted.
        row = replace(row, lands_on=None)
    if journal.is_running(agent):
        return replace(row, problem=None)
    tip = agent.site.tip() if agent.host else tips.get(row.branch or "")
    return replace(row, next_command=next_command.for_agent(agent, row, tip or ""))


def scan(context: Context) -> tuple[list[Agent], list[AgentSummary]]:
    """The agents in scope, and a row for each record that cannot be read."""
    agents, errors = context.scan_agents()
    broken = [
        AgentSummary(name, "broken", problem=error.message, next_command="agenthome doctor")
        for name, error in errors.items()
    ]
    return [agent for agent in agents if context.is_in_scope(agent.home)], broken
