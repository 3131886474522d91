"""Building the public `Agent` result from an agent's record."""

from agenthome.results import Agent
from agenthome.sessions import window
from agenthome.state.agents import Record
from agenthome.state.context import Context
from agenthome.workspace.current_agent import current_agent


def whoami(context: Context) -> Agent:
    return describe(context, current_agent(context))


def describe(context: Context, record: Record, steps: tuple[str, ...] = ()) -> Agent:
    return Agent(
        name=record.name,
        state="incomplete" if record.operation else "ready",
        profile=record.profile,
        blueprint=record.blueprint,
        tracks_main=record.tracks_main,
        runtime=record.runtime,
        sandbox=record.sandbox,
        running=window.is_running(context, record),
        home=record.home,
        worktree=record.worktree if record.has_worktree else None,
        work_main=record.work_main if record.tracks_main and context.main_checkout else None,
        branch=record.branch,
        base=record.base,
        port=record.port or None,
        steps=steps,
    )
