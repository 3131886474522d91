"""What commands report of an agent, live or retired."""

from dataclasses import replace

from agenthome.agents.archive import catalog
from agenthome.agents.archive.catalog import Archive
from agenthome.agents.workspace import home
from agenthome.errors import AgenthomeError
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.reachable_teams import Teams
from agenthome.project.store import records
from agenthome.results.agents import AgentSummary
from agenthome.sessions import conversation, models


def whoami(context: Context) -> AgentSummary:
    return describe(home.current_agent(context))


def describe(agent: Agent, steps: tuple[str, ...] = ()) -> AgentSummary:
    record, session = agent.record, agent.site.session()
    worktree, port = agent.site.address()
    used = conversation.load(agent).used_in_all
    return AgentSummary(
        name=agent.name,
        state="incomplete" if agent.operation else "ready",
        profile=record.profile,
        blueprint=record.blueprint,
        tracks_main=record.tracks_main,
        runtime=record.runtime,
        sandbox=record.sandbox,
        running=session.is_running,
        home=agent.home,
        worktree=worktree,
        work_main=agent.work_main if home.main_link_target(agent) else None,
        branch=record.branch,
        base=record.base,
        port=port,
        steps=steps,
        activity=session.activity,
        activity_since=session.since,
        activity_detail=session.detail,
        tokens=used.tokens if used else None,
        cost_usd=used.cost_usd if used else None,
        host=agent.host.name if agent.host else None,
        had_trouble=session.had_trouble,
        model=_model(agent),
        lands_on=record.lands_on,
    )


def _model(agent: Agent) -> str | None:
    """An agent must be shown, and can be retired, even if its task or the settings are damaged."""
    try:
        return models.for_agent(agent)
    except AgenthomeError:
        return agent.record.model


def describe_retired(context: Context, archive: Archive) -> AgentSummary:
    return replace(
        describe(Agent(context, archive.record)),
        state="retired",
        running=False,
        archive=catalog.folder(context, archive.id),
        retired_at=archive.created,
        branch_kept=archive.branch_kept,
        dropped=archive.dropped,
    )


def list_retired(teams: Teams) -> list[AgentSummary]:
    return [describe_retired(team, archive) for team in teams.all for archive in restorable(team)]


def restorable(context: Context) -> list[Archive]:
    """The latest retirement under each name that no live agent has."""
    live = set(records.names(context.store))
    latest = {a.record.name.lower(): a for a in catalog.readable(context) if a.kind == "retired"}
    return [
        archive
        for name, archive in latest.items()
        if name not in live and context.is_in_scope(archive.record.home)
    ]
