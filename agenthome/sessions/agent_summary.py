"""Building the public `Agent` result from an agent's record."""

from dataclasses import replace
from pathlib import Path

from agenthome import hosts
from agenthome.results.agents import AgentSummary
from agenthome.sessions import conversation, window
from agenthome.state.agent import Agent
from agenthome.state.context import Context
from agenthome.workspace.current_agent import current_agent


def whoami(context: Context) -> AgentSummary:
    return describe(current_agent(context))


def describe(agent: Agent, steps: tuple[str, ...] = ()) -> AgentSummary:
    status = window.status(agent)
    used = conversation.load(agent).used_in_all
    summary = AgentSummary(
        name=agent.name,
        state="incomplete" if agent.operation else "ready",
        profile=agent.record.profile,
        blueprint=agent.record.blueprint,
        tracks_main=agent.record.tracks_main,
        runtime=agent.record.runtime,
        sandbox=agent.record.sandbox,
        running=status.activity != "stopped",
        home=agent.home,
        worktree=agent.worktree if agent.has_worktree else None,
        work_main=agent.work_main
        if agent.record.tracks_main and agent.context.main_checkout
        else None,
        branch=agent.record.branch,
        base=agent.record.base,
        port=agent.record.port or None,
        steps=steps,
        activity=status.activity,
        activity_since=status.since,
        activity_detail=status.detail,
        tokens=used.tokens if used else None,
        cost_usd=used.cost_usd if used else None,
    )
    if agent.host is None:
        return summary
    there = hosts.mirror.load(agent).workspace
    worktree, port = (Path(there.worktree), there.port) if there else (None, None)
    return replace(summary, host=agent.host.name, worktree=worktree, port=port)
