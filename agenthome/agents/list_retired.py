"""`team list --retired`: the agents that can be restored."""

from dataclasses import replace

from agenthome.agents.archive import catalog
from agenthome.agents.archive.catalog import Archive
from agenthome.agents.summary import describe
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.reachable_teams import Teams
from agenthome.project.store import records
from agenthome.results.agents import AgentSummary


def list_retired(teams: Teams) -> list[AgentSummary]:
    return [agent for context in teams.all for agent in restorable(context)]


def restorable(context: Context) -> list[AgentSummary]:
    """The most recently retired agent of each name that no live agent has."""
    live = set(records.names(context.store))
    latest = {a.record.name.lower(): a for a in catalog.readable(context) if a.kind == "retired"}
    return [
        describe_retired(context, archive)
        for name, archive in latest.items()
        if name not in live and context.is_in_scope(archive.record.home)
    ]


def describe_retired(
    context: Context, archive: Archive, steps: tuple[str, ...] = ()
) -> AgentSummary:
    return replace(
        describe(Agent(context, archive.record), steps),
        state="retired",
        running=False,
        archive=catalog.folder(context, archive.id),
        retired_at=archive.created,
        branch_kept=archive.branch_kept,
        dropped=archive.dropped,
    )
