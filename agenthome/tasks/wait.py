"""`task wait`: polling until agents have delivered, stopped or are blocked."""

import time
from collections.abc import Sequence

from agenthome.errors import InputError
from agenthome.project.context import Context
from agenthome.project.reachable_teams import Teams
from agenthome.project.store import task_store
from agenthome.project.task import TaskState
from agenthome.results.tasks import Waited
from agenthome.tasks import observe


def wait(teams: Teams, names: Sequence[str], *, any_one: bool, timeout: float | None) -> Waited:
    if not names:
        raise InputError("usage", "no agent was named", "Name the agents to wait for.")
    if not (timeout is None or timeout >= 0):
        raise InputError("usage", f"{timeout} is not a valid timeout", "Give 0 seconds or more.")
    contexts = {name: teams.of(name) for name in names}
    started = time.monotonic()
    while True:
        looked = time.monotonic()
        agents = [context.agent(name) for name, context in contexts.items()]
        for agent, problem in teams.here.sites.poll(agents, wake=True).items():
            agent.warn(problem)  # It stays pending.
        states = {name: _state(context, name) for name, context in contexts.items()}
        delivered = tuple(name for name, state in states.items() if not state.needs_agent)
        stopped = tuple(name for name, state in states.items() if state is TaskState.STOPPED)
        blocked = tuple(name for name, state in states.items() if state is TaskState.BLOCKED)
        pending = tuple(name for name in states if name not in (*delivered, *stopped, *blocked))
        ok = bool(delivered) if any_one else len(delivered) == len(states)
        cannot_succeed = bool(blocked) or (not pending if any_one else bool(stopped))
        timed_out = timeout is not None and time.monotonic() - started >= timeout
        if ok or cannot_succeed or timed_out:
            return Waited(ok, delivered, stopped, pending, blocked)
        time.sleep(min(1, 0.2 + 3 * (time.monotonic() - looked)))  # Asking a host is slow.


def _state(context: Context, name: str) -> TaskState:
    agent = context.agent(name)
    # Check for an exit before reading the task. In the other order, an agent that signals and
    # exits between the two reads would look as if it had stopped without delivering.
    has_exited = agent.site.session().has_exited
    latest = task_store.assignment(agent)
    has_ended_well = latest and latest.attempt.has_ended("landed", "done")
    state = latest.state if latest and has_ended_well else observe.require_open(agent).state
    return TaskState.STOPPED if state.is_workable and has_exited else state
