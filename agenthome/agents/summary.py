"""Building the public `Agent` result from an agent's record."""

from agenthome.agents.workspace.current_agent import current_agent
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.results.agents import AgentSummary
from agenthome.sessions import conversation


def whoami(context: Context) -> AgentSummary:
    return describe(current_agent(context))


def describe(agent: Agent, steps: tuple[str, ...] = ()) -> AgentSummary:
    status, (worktree, port) = agent.site.session(), agent.site.address()
    used = conversation.load(agent).used_in_all
    return AgentSummary(
        name=agent.name,
        state="incomplete" if agent.operation else "ready",
        profile=agent.record.profile,
        blueprint=agent.record.blueprint,
        tracks_main=agent.record.tracks_main,
        runtime=agent.record.runtime,
        sandbox=agent.record.sandbox,
        running=status.activity != "stopped",
        home=agent.home,
        worktree=worktree,
        work_main=agent.work_main
        if agent.record.tracks_main and agent.context.main_checkout
        else None,
        branch=agent.record.branch,
        base=agent.record.base,
        port=port,
        steps=steps,
        activity=status.activity,
        activity_since=status.since,
        activity_detail=status.detail,
        tokens=used.tokens if used else None,
        cost_usd=used.cost_usd if used else None,
        host=agent.record.host.name if agent.record.host else None,
    )
