"""Gathering the facts that a task's state depends on. Every view of a task comes from here."""

import hashlib
from contextlib import suppress

from agenthome.errors import AgenthomeError, InputError
from agenthome.git.status import Status
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store import agent_changes, task_store
from agenthome.project.store.task_store import Assignment
from agenthome.project.task import Attempt, Facts, Task, TaskSpec, TaskState
from agenthome.tasks import outputs

_JUDGED = (TaskState.VERIFIED, TaskState.SUBMITTED, TaskState.FAILED)


def current(agent: Agent) -> Assignment | None:
    """The agent's latest task, with all of its facts."""
    latest = without_worktree(agent)
    if latest and latest.is_open and latest.state in _JUDGED:
        return with_work_digest(latest, agent.site.work_digest(latest.spec))
    return latest


def without_worktree(agent: Agent) -> Assignment | None:
    """The same, except that it is never stale."""
    # In the other order, an agent that signals and exits in between would seem to have stopped.
    has_exited = agent.site.session().has_exited
    latest = task_store.assignment(agent)
    if latest is None or not latest.is_open:
        return latest
    attempt = latest.attempt
    if is_approved_since(agent, attempt):
        attempt = attempt.without_rejections()
    has_landed = task_store.is_on_main(agent.context, attempt)
    facts = latest.facts.replace(has_exited=has_exited, is_on_main=has_landed)
    return latest.replace(attempt=attempt, facts=facts)


def of_attempt(context: Context, task: Task, attempt: Attempt) -> tuple[Attempt, Facts]:
    """Any attempt as it stands, though its agent may have gone on to another task, or retired."""
    if not task.is_open(attempt):
        return attempt, Facts()
    agent = None
    with suppress(AgenthomeError):  # `team list` says what is wrong with the agent.
        agent = task_store.agent_of(context, attempt)
        latest = current(agent) if agent else None
        if latest and latest.task.id == task.id:
            return latest.attempt, latest.facts
    facts = task_store.stored_facts(context, attempt, is_live=agent is not None)
    is_open = task.is_open(attempt, is_live=facts.is_live)
    return attempt, facts.replace(is_on_main=is_open and task_store.is_on_main(context, attempt))


def is_approved_since(agent: Agent, attempt: Attempt) -> bool:
    """Whether a rejection is lifted. A reviewer in a sandbox or on a host cannot take it back."""
    verdict = attempt.verdict
    if not (verdict and verdict.is_rejection and verdict.commit):
        return False
    from agenthome.project.store import reviews  # This is slow to load.

    with suppress(InputError):  # A damaged review stops a land, which says how to repair it.
        is_approved = any(decision.approved for decision in reviews.decisions(agent)[-1:])
        return is_approved and not reviews.rejection(agent, verdict.commit)
    return False


def why(context: Context, state: TaskState, attempt: Attempt, facts: Facts) -> str | None:
    """Why an open attempt is blocked, or has failed."""
    failure = attempt.verdict.failure if attempt.verdict else None
    if facts.block and state is TaskState.BLOCKED:
        return f"blocked: {context.masked(facts.block.note)}"
    if failure and state in (TaskState.FAILED, TaskState.STALE):
        return f"failed: {failure}"
    return None


def with_work_digest(assignment: Assignment, now: str | None) -> Assignment:
    verdict = assignment.attempt.verdict
    is_stale = verdict is not None and now not in (None, verdict.work_digest)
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


def work_digest(
    agent: Agent, spec: TaskSpec, status: Status | None, *, untracked: bool = True
) -> str:
    """A digest of the outputs and the worktree."""
    facts: list[object] = [outputs.digest(agent, output) for output in spec.outputs]
    if status:
        paths = status.uncommitted if untracked else status.staged | status.edited
        facts += [status.head, status.branch]
        facts += [(path, agent_changes.signature(agent.worktree / path)) for path in sorted(paths)]
    return hashlib.sha256(ascii(facts).encode()).hexdigest()
