"""`task list` and `task show`. They take no agent's lock, and change no task."""

from collections.abc import Iterable, Mapping
from contextlib import suppress

from agenthome.backlog import workers
from agenthome.errors import AgenthomeError, short_list
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store import submissions, task_store
from agenthome.project.store.task_store import Assignment
from agenthome.project.task import Attempt, Task, TaskState, Wait, attempt_state, state
from agenthome.results.backlog import ListedAttempt, ListedTask
from agenthome.tasks import feedback, observe

_AtWork = Mapping[str, tuple[Agent, Assignment]]
"""By name, the live agents that have one task as their current one."""


def list_all(context: Context) -> list[ListedTask]:
    context.sites.poll(context.agents())
    return as_stored(context)


def as_stored(context: Context) -> list[ListedTask]:
    return describe_all(context, task_store.Reader(context).tasks())


def show(context: Context, task_id: str) -> ListedTask:
    task = task_store.get(context, task_id)
    context.sites.poll(filter(None, (context.find_agent(a.agent) for a in task.open_attempts)))
    return describe(context, task)


def describe(context: Context, task: Task) -> ListedTask:
    needed = filter(None, (task_store.find(context, task_id) for task_id in task.spec.after))
    return describe_all(context, [task, *needed])[0]


def describe_all(context: Context, tasks: list[Task]) -> list[ListedTask]:
    by_id = {task.id: task for task in tasks}
    names = {attempt.agent for task in tasks for attempt in task.attempts}
    at_work: dict[str, dict[str, tuple[Agent, Assignment]]] = {task.id: {} for task in tasks}
    live = {agent.id: agent for agent in context.agents() if agent.name in names}
    for agent in live.values():
        assignment = task_store.assignment(agent)
        with suppress(AgenthomeError):  # `team list` says what is wrong with its worktree.
            assignment = observe.current(agent)
        if assignment and assignment.task.id in by_id:
            by_id[assignment.task.id] = assignment.task  # It may be newer.
            at_work[assignment.task.id][agent.name] = agent, assignment
    return [_describe(context, by_id[task.id], at_work[task.id], by_id, live) for task in tasks]


def total_cost(costs: Iterable[float | None]) -> float | None:
    known = [cost for cost in costs if cost is not None]
    return round(sum(known), 8) if known else None


def _describe(
    context: Context,
    task: Task,
    at_work: _AtWork,
    others: Mapping[str, Task],
    live: Mapping[str, Agent],
) -> ListedTask:
    facts = {name: assignment.facts for name, (_, assignment) in at_work.items()}
    now, current = state(task, facts)
    history = {a.agent: _describe_attempt(context, task, a, at_work) for a in task.attempts}
    failed = [a for a in task.attempts if a.has_ended("failed") and not a.reviews]
    shown = current or (failed[-1] if failed else None)
    unmet = [i for i in task.spec.after if i not in others or not others[i].winner]
    reason = history[shown.agent].reason if shown and now is not TaskState.DROPPED else None
    if now is TaskState.QUEUED and unmet:
        reason = f"it waits for {short_list(_with_hindrance(i, others.get(i)) for i in unmet)}"
    elif now is TaskState.QUEUED and current and current.waits_for is Wait.ANSWER:
        reason = "it has its answer, and goes on with `agenthome run`"
    elif current and task.order is None and not current.end and current.agent_id not in live:
        reason = f"{current.agent} has retired"
    elif current and current.waits_for is Wait.LANDING:
        reason = reason or _review_problem(task, current)
    return ListedTask(
        id=task.id,
        goal=task.spec.goal,
        state=now.value,
        after=task.spec.after,
        agent=shown.agent if shown and (current or task.given_up) else None,
        attempts=task.tries(),
        reason=reason,
        in_backlog=task.order is not None,
        outputs=task.spec.outputs,
        checks=task.spec.checks,
        allow=task.spec.allow,
        profile=None if task.order is None else task.spec.profile,
        race=task.spec.race,
        cost_usd=total_cost(attempt.cost_usd for attempt in history.values()),
        reports=shown.reports if shown else None,
        pull_request=submissions.pull_request_of(context, shown) if shown else None,
        history=tuple(history.values()),
        waits_for=tuple(unmet) if now is TaskState.QUEUED else (),
    )


def _review_problem(task: Task, author: Attempt) -> str | None:
    ends = [attempt.end for attempt in task.attempts if attempt.reviews == author.agent]
    if not (ends and ends[-1] and ends[-1].how == "failed"):
        return None
    return (
        f"its review failed: {ends[-1].reason}. Read `agenthome diff {author.agent}`, "
        f"and run `agenthome review approve {author.agent}` or `reject`"
    )


def _with_hindrance(task_id: str, task: Task | None) -> str:
    """An id, and why that task will not be done without a person."""
    if task is None:
        return f"{task_id} (missing)"
    why: str | None = task.given_up or ("blocked" if task.waiting_for(Wait.ANSWER) else None)
    why = why or ("submitted" if task.waiting_for(Wait.MERGE) else None)
    return f"{task_id} ({why})" if why else task_id


def _describe_attempt(
    context: Context, task: Task, attempt: Attempt, at_work: _AtWork
) -> ListedAttempt:
    agent, assignment = at_work.get(attempt.agent, (None, None))
    end, verdict = attempt.end, attempt.verdict
    used = workers.usage(context, attempt) if task.order is not None else None
    reason = end.reason if end else attempt.reason
    if agent and assignment and not reason:
        reason = feedback.task_detail(agent, assignment)
    # The log of a worker on a host is copied here only when it is stopped or retired.
    has_log = not attempt.host or (attempt.log and attempt.log.exists())
    return ListedAttempt(
        number=attempt.number,
        agent=attempt.agent,
        role="reviewer" if attempt.reviews else "worker",
        state=attempt_state(task, attempt, assignment.facts if assignment else None).value,
        started=attempt.started,
        ended=end.time if end else None,
        reason=reason,
        report=verdict.report if verdict else None,
        tokens=used.tokens if used else None,
        cost_usd=used.cost_usd if used else None,
        log=attempt.log if has_log else None,
        fixes=attempt.fixes,
        host=attempt.host,
        revision=attempt.baseline.revision if attempt.baseline else None,
    )
