"""`task wait`: polling until agents have delivered, stopped or are blocked."""

import time
from collections.abc import Sequence

from agenthome.agents.archive import catalog
from agenthome.errors import InputError, short_list
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.reachable_teams import Teams
from agenthome.project.store import records, task_store
from agenthome.project.task import TaskState
from agenthome.results.tasks import Waited
from agenthome.tasks import observe

_POLL_SECONDS = 0.2


def wait(teams: Teams, names: Sequence[str], *, any_one: bool, timeout: float | None) -> Waited:
    if not names:
        raise InputError("usage", "no agent was named", "Name the agents to wait for.")
    if not (timeout is None or timeout >= 0):
        raise InputError("usage", f"{timeout} is not a valid timeout", "Give 0 seconds or more.")
    contexts = {name: teams.of(name) for name in names}
    started = time.monotonic()
    while True:
        looked = time.monotonic()
        agents = filter(None, (context.find_agent(name) for name, context in contexts.items()))
        for agent, problem in teams.here.sites.poll(agents, wake=True).items():
            agent.warn(problem)  # It stays pending.
        states = {name: _state(context, name) for name, context in contexts.items()}
        if any_one:
            states = _without_landed(states)
        delivered = tuple(name for name, state in states.items() if not state.needs_agent)
        stopped = tuple(name for name, state in states.items() if state is TaskState.STOPPED)
        blocked = tuple(name for name, state in states.items() if state is TaskState.BLOCKED)
        pending = tuple(name for name in states if name not in (*delivered, *stopped, *blocked))
        ok = bool(delivered) if any_one else len(delivered) == len(states)
        cannot_succeed = bool(blocked) or (not pending if any_one else bool(stopped))
        timed_out = timeout is not None and time.monotonic() - started >= timeout
        if ok or cannot_succeed or timed_out:
            return Waited(ok, delivered, stopped, pending, blocked)
        took = time.monotonic() - looked  # Asking a host is slow.
        time.sleep(min(1, _POLL_SECONDS + 3 * took))


def _without_landed(states: dict[str, TaskState]) -> dict[str, TaskState]:
    """Otherwise a loop that lands whoever delivers would get the same agent for ever."""
    left: dict[str, TaskState] = {
        name: states[name] for name in states if states[name] is not TaskState.LANDED
    }
    if not left:
        message = f"there is nothing to wait for, since the work of {short_list(states)} has landed"
        raise InputError("no_task", message, "`agenthome status` shows who is still working.")
    return left


def _has_landed_and_retired(context: Context, name: str) -> bool:
    archive = catalog.latest(context, name, "retired")
    latest = task_store.assignment(Agent(context, archive.record)) if archive else None
    return latest is not None and latest.state is TaskState.LANDED


def _state(context: Context, name: str) -> TaskState:
    """An agent that edits its failed work has not delivered, so the worktree is left out."""
    agent = context.find_agent(name)
    if agent is None:
        if _has_landed_and_retired(context, name):  # `land` may do both.
            return TaskState.LANDED
        raise records.unknown_agent_error(context.store, name)
    latest = observe.without_worktree(agent)
    if latest is None or not (latest.is_open or latest.attempt.has_succeeded):
        latest = observe.require_open(agent)
    has_stopped = latest.state.is_workable and latest.facts.has_exited
    return TaskState.STOPPED if has_stopped else latest.state
