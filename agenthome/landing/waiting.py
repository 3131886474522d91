"""`land --wait`: waiting until an agent has something to land."""

import time

from agenthome.agents.workspace import health
from agenthome.errors import CheckError
from agenthome.git import merged_work
from agenthome.landing.delivery import is_at_rest
from agenthome.project.agent import Agent
from agenthome.project.store import agent_changes
from agenthome.project.task import TaskState
from agenthome.sessions import messages
from agenthome.tasks import observe

_POLL_SECONDS = 0.3
# Between two turns, a runtime can seem idle for a moment.
_IDLE_SECONDS = 5


def for_delivery(agent: Agent, deadline: float | None, *, needs_signal: bool) -> None:
    """Without `needs_signal`, an agent that has come to rest with work has delivered too."""
    context, name, resting_since = agent.context, agent.name, None
    while True:
        agent = context.agent(name)
        for problem in context.sites.poll([agent], wake=True).values():
            agent.warn(problem)
        session, latest = agent.site.session(), observe.without_worktree(agent)
        task = latest if latest and latest.is_open else None
        if task and task.state is TaskState.BLOCKED and task.facts.block:
            message = f"{name} cannot go on ({context.masked(task.facts.block.note)})"
            raise CheckError("blocked", message, f"Answer with `agenthome send {name} TEXT`.")
        if task and not task.state.needs_agent:
            return
        if task is None and session.activity in ("stopped", "unknown"):
            return
        is_resting = is_at_rest(agent) and not (session.is_running and messages.queued(agent))
        resting_since = (resting_since or time.monotonic()) if is_resting else None
        has_rested = resting_since and time.monotonic() - resting_since >= _IDLE_SECONDS
        if session.has_exited or (has_rested and session.is_running):
            is_new = task is None or task.state is not TaskState.FAILED
            if task is None or (is_new and not needs_signal and _has_work(agent)):
                return
            raise _no_delivery(agent, is_stopped=session.has_exited)
        if deadline is not None and time.monotonic() >= deadline:
            hint = f"Wait again, or read `agenthome team logs {name}`."
            raise CheckError("timeout", f"timed out waiting for {name}", hint)
        agent.announce(f"waiting for its delivery ({session.activity})")
        time.sleep(_POLL_SECONDS)


def _has_work(agent: Agent) -> bool:
    has_edits = agent.site.call(_has_uncommitted)
    tip = agent.site.tip()
    return has_edits or not (tip and merged_work.is_merged(agent.repo, tip, agent.target_tip()))


def _has_uncommitted(agent: Agent) -> bool:
    return bool(agent_changes.of_agent(health.require_healthy(agent)).uncommitted)


def _no_delivery(agent: Agent, *, is_stopped: bool) -> CheckError:
    name = agent.name
    if is_stopped:
        hint = f"Read `agenthome team logs {name}`, then start it again."
        return CheckError("stopped", f"{name} stopped without delivering", hint)
    hint = f"It may have asked a question: `agenthome attach {name}` shows its window."
    return CheckError("stopped", f"{name} ended its turn without delivering", hint)
