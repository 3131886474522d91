"""Building the public `Agent` result from an agent's record."""

from dataclasses import replace
from pathlib import Path

from agenthome import hosts
from agenthome.results.agents import Agent
from agenthome.sessions import conversation, window
from agenthome.state.agents import Record
from agenthome.state.context import Context
from agenthome.workspace.current_agent import current_agent


def whoami(context: Context) -> Agent:
    return describe(context, current_agent(context))


def describe(context: Context, record: Record, steps: tuple[str, ...] = ()) -> Agent:
    status = window.status(context, record)
    used = conversation.load(context, record).used_in_all
    agent = Agent(
        name=record.name,
        state="incomplete" if record.operation else "ready",
        profile=record.profile,
        blueprint=record.blueprint,
        tracks_main=record.tracks_main,
        runtime=record.runtime,
        sandbox=record.sandbox,
        running=status.activity != "stopped",
        home=record.home,
        worktree=record.worktree if record.has_worktree else None,
        work_main=record.work_main if record.tracks_main and context.main_checkout else None,
        branch=record.branch,
        base=record.base,
        port=record.port or None,
        steps=steps,
        activity=status.activity,
        activity_since=status.since,
        activity_detail=status.detail,
        tokens=used.tokens if used else None,
        cost_usd=used.cost_usd if used else None,
    )
    if record.host is None:
        return agent
    there = hosts.mirror.load(context, record).workspace
    worktree, port = (Path(there.worktree), there.port) if there else (None, None)
    return replace(agent, host=record.host.name, worktree=worktree, port=port)
