"""The state of an agent's task, and the evidence that its verdict is based on."""

import hashlib
from dataclasses import dataclass, replace

from agenthome import hosts
from agenthome.errors import InputError
from agenthome.git.status import Status
from agenthome.hosts.dispatch import on_host
from agenthome.results.tasks import Task
from agenthome.sessions import window
from agenthome.state import agent_changes, events, task_store
from agenthome.state.agent import Agent
from agenthome.state.events import EventKind
from agenthome.state.task_store import Assignment, TaskState
from agenthome.tasks import outputs


@dataclass(frozen=True)
class Evidence:
    """Digests of the outputs and the worktree. When they change, a verdict becomes stale."""

    everything: str
    without_untracked: str
    """The same digest without untracked files. A task's checks must not change this one."""


def current_state(agent: Agent, assignment: Assignment, status: Status | None = None) -> TaskState:
    """Pass the worktree's `status` if you have it. Otherwise this runs git if it needs to."""
    state = assignment.state
    if state is TaskState.ASSIGNED and window.has_exited(agent):
        return TaskState.STOPPED
    if agent.host:
        there = hosts.mirror.load(agent).workspace
        is_stale = there and there.task_state is TaskState.STALE and not state.is_closed
        return TaskState.STALE if is_stale else state
    if state in (TaskState.VERIFIED, TaskState.SUBMITTED, TaskState.FAILED):
        now = evidence(agent, assignment.task, status or worktree_status(agent))
        return state if assignment.task.judged == now.everything else TaskState.STALE
    return state


def require(agent: Agent) -> Assignment:
    assignment = task_store.assignment(agent)
    if assignment is None or assignment.state is TaskState.CANCELLED:
        hint = f"A lead can assign one with `agenthome task assign {agent.name}`."
        raise InputError("no_task", f"{agent.name} has no task", hint)
    return assignment


def require_unlanded(agent: Agent) -> Assignment:
    assignment = require(agent)
    if assignment.state is TaskState.LANDED:
        hint = f"Assign a new one with `agenthome task assign {agent.name}`."
        raise InputError("no_task", f"{agent.name}'s task has landed", hint)
    return assignment


def unclosed_assignment(agent: Agent) -> Assignment | None:
    """The agent's task, unless it has landed or was cancelled."""
    assignment = task_store.assignment(agent)
    return assignment if assignment and not assignment.state.is_closed else None


@on_host
def worktree_status(agent: Agent, *, ignored: bool = False) -> Status | None:
    return agent_changes.of_agent(agent, ignored=ignored) if agent.has_worktree else None


def evidence(agent: Agent, task: Task, status: Status | None) -> Evidence:
    facts: list[object] = [outputs.digest(agent, output) for output in task.outputs]
    if status is None:
        return Evidence(_digest(facts), _digest(facts))
    facts += [status.head, status.branch]
    uncommitted = [
        (path, agent_changes.signature(agent.worktree / path))
        for path in sorted(status.uncommitted)
    ]
    tracked_paths = status.staged | status.edited
    tracked = [(path, signature) for path, signature in uncommitted if path in tracked_paths]
    return Evidence(_digest([*facts, *uncommitted]), _digest([*facts, *tracked]))


def record_verdict(agent: Agent, assignment: Assignment, judged: str, failure: str | None) -> None:
    """Store that the `judged` work passed, or why it failed. Later changes make this stale."""
    state = TaskState.FAILED if failure else TaskState.VERIFIED
    task = replace(
        assignment.task,
        status=state.value,
        judged=judged,
        judged_signal=assignment.signal.time if assignment.signal else None,
    )
    task_store.save(agent, task)
    kind = EventKind.FAILED if failure else EventKind.VERIFIED
    events.append_for(agent, kind, failure or "the delivery passed", task.id)


def _digest(facts: list[object]) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()
