"""Looking at an agent's window and worktree, for the facts that its task's state depends on."""

import hashlib

from agenthome.errors import InputError
from agenthome.git.status import Status
from agenthome.project.agent import Agent
from agenthome.project.store import agent_changes, task_store
from agenthome.project.store.task_store import Assignment
from agenthome.project.task import TaskSpec, TaskState
from agenthome.tasks import outputs

JUDGED = (TaskState.VERIFIED, TaskState.SUBMITTED, TaskState.FAILED)


def current(agent: Agent) -> Assignment | None:
    """The agent's task with all of its facts. Every view of a task's state comes from here."""
    # In the other order, an agent that signals and exits in between would seem to have stopped.
    has_exited = agent.site.session().has_exited
    latest = task_store.assignment(agent)
    if latest is None:
        return None
    latest = latest.replace(facts=latest.facts.replace(has_exited=has_exited))
    if not (latest.is_open and latest.state in JUDGED):
        return latest
    return with_evidence(latest, agent.site.evidence(latest.spec))


def with_evidence(assignment: Assignment, now: str | None) -> Assignment:
    verdict = assignment.attempt.verdict
    is_stale = verdict is not None and now not in (None, verdict.evidence)
    return assignment.replace(facts=assignment.facts.replace(is_stale=is_stale))


def require_open(agent: Agent) -> Assignment:
    latest = task_store.assignment(agent)
    if latest and latest.is_open:
        return latest
    has_landed = latest and latest.state is TaskState.LANDED
    message = f"{agent.name}'s task has landed" if has_landed else f"{agent.name} has no task"
    hint = f"A lead can assign one with `agenthome task assign {agent.name}`."
    raise InputError("no_task", message, hint)


def worktree_status(agent: Agent, *, ignored: bool = False) -> Status | None:
    return agent_changes.of_agent(agent, ignored=ignored) if agent.has_worktree else None


def evidence(agent: Agent, spec: TaskSpec, status: Status | None, *, untracked: bool = True) -> str:
    """A digest of the outputs and the worktree."""
    facts: list[object] = [outputs.digest(agent, output) for output in spec.outputs]
    if status:
        paths = status.uncommitted if untracked else status.staged | status.edited
        facts += [status.head, status.branch]
        facts += [(path, agent_changes.signature(agent.worktree / path)) for path in sorted(paths)]
    return hashlib.sha256(ascii(facts).encode()).hexdigest()
