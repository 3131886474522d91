"""`task list` and `task show`. They take no agent's lock, and change no task."""

from collections.abc import Mapping
from dataclasses import replace

from agenthome.backlog import workers
from agenthome.errors import short_list
from agenthome.project.context import Context
from agenthome.project.store import records, submissions, task_store
from agenthome.project.task import Attempt, Facts, Task, TaskState, Usage, Wait, attempt_state
from agenthome.project.task import state as task_state
from agenthome.results.backlog import ListedAttempt, ListedTask
from agenthome.sessions import conversation
from agenthome.tasks import observe

_NEEDS_A_PERSON = (TaskState.ABANDONED, TaskState.DROPPED, TaskState.BLOCKED, TaskState.SUBMITTED)


def list_all(context: Context) -> list[ListedTask]:
    context.sites.poll(context.agents())
    return as_stored(context)


def as_stored(context: Context) -> list[ListedTask]:
    return describe_all(context, task_store.TaskReader(context).tasks())


def show(context: Context, task_id: str) -> ListedTask:
    task = task_store.get(context, task_id)
    under_way = task_store.attempts_under_way(context, task)
    context.sites.poll(filter(None, (task_store.agent_of(context, a) for a in under_way)))
    return describe(context, task)


def describe(context: Context, task: Task) -> ListedTask:
    needed = filter(None, (task_store.find(context, task_id) for task_id in task.spec.after))
    return describe_all(context, [task, *needed])[0]


def describe_all(context: Context, tasks: list[Task]) -> list[ListedTask]:
    listed = [_describe(context, task) for task in tasks]
    states = {task.id: task.state for task in listed}
    states |= {task.id: TaskState.LANDED for task in tasks if task.is_done}  # Or it needs no land.
    return [_with_what_it_waits_for(task, states) for task in listed]


def _with_what_it_waits_for(task: ListedTask, states: Mapping[str, str]) -> ListedTask:
    def label(task_id: str) -> str:
        if task_id in states and states[task_id] not in _NEEDS_A_PERSON:
            return task_id
        return f"{task_id} ({states.get(task_id, 'missing')})"

    unmet = tuple(task_id for task_id in task.after if states.get(task_id) != TaskState.LANDED)
    if task.state != TaskState.QUEUED or not unmet:
        return task
    return replace(task, waits_for=unmet, reason=f"it waits for {short_list(map(label, unmet))}")


def _describe(context: Context, task: Task) -> ListedTask:
    observed = [observe.of_attempt(context, task, attempt) for attempt in task.attempts]
    task = task.replace(attempts=tuple(attempt for attempt, _ in observed))
    facts = {attempt.agent: known for attempt, known in observed}
    state, current = task_state(task, facts)
    history = [_describe_attempt(context, task, *pair) for pair in observed]
    lost = (a for a in reversed(task.attempts) if a.has_ended("failed", "cancelled", "reverted"))
    shown = current or next((attempt for attempt in lost if not attempt.reviews), None)
    reason = None
    if shown and state not in (TaskState.DROPPED, TaskState.CLOSED, TaskState.LANDED):
        reason = history[task.attempts.index(shown)].reason
        if shown.baseline and not (shown.end or facts[shown.agent].is_live):
            reason = "; ".join(filter(None, [reason, f"{shown.agent} has retired"]))
        elif shown.end and current and state.is_workable and facts[shown.agent].is_live:
            advice = (
                f"{shown.agent} was restored, and no run looks after it. Start it with "
                f"`agenthome team up {shown.agent}`, or drop the task and then retry it"
            )
            reason = "; ".join(filter(None, [reason, advice]))
        elif state is TaskState.QUEUED and shown.waits_for is Wait.ANSWER:
            reason = "it has its answer, and goes on with `agenthome run`"
        elif shown.waits_for is Wait.LANDING and facts[shown.agent].is_live:
            reason = reason or _review_problem(task, shown)
    size = current.last_pass.size if current and current.last_pass else None
    return ListedTask(
        id=task.id,
        goal=task.spec.goal,
        state=state.value,
        after=task.spec.after,
        agent=shown.agent if shown and (current or task.given_up) else None,
        attempts=task.tries(),
        reason=reason,
        in_backlog=task.in_backlog,
        outputs=task.spec.outputs,
        checks=task.spec.checks,
        allow=task.spec.allow,
        profile=task.spec.profile if task.in_backlog else None,
        race=task.spec.race,
        model=task.spec.model,
        cost_usd=workers.total(context, [task]).cost_usd if task.in_backlog else None,
        reports=shown.reports if shown else None,
        pull_request=submissions.pull_request_of(context, shown) if shown else None,
        history=tuple(history),
        commit=current.end.commit if current and current.end else None,
        evidence=submissions.evidence_of(context, current) if current else None,
        flaky=tuple(dict.fromkeys(check for attempt in task.attempts for check in attempt.flaky)),
        files=size.files if size else None,
        added=size.added if size else None,
        removed=size.removed if size else None,
    )


def _review_problem(task: Task, author: Attempt) -> str | None:
    ends = [attempt.end for attempt in task.attempts if attempt.reviews == author.agent]
    if not (ends and ends[-1] and ends[-1].how == "failed"):
        return None
    return (
        f"its review failed: {ends[-1].reason}. Read `agenthome diff {author.agent}`, "
        f"and run `agenthome review approve {author.agent}` or `reject`"
    )


def _describe_attempt(
    context: Context, task: Task, attempt: Attempt, facts: Facts
) -> ListedAttempt:
    state = attempt_state(task, attempt, facts)
    end = None if task.is_open(attempt, is_live=facts.is_live) else attempt.end
    reason = end.reason if end else attempt.reason or observe.why(context, state, attempt, facts)
    used = workers.usage(context, attempt) if task.in_backlog else Usage()
    # The log of a worker on a host is copied here only when it is stopped or retired.
    has_log = not attempt.host or (attempt.log and attempt.log.exists())
    is_given_up = task.in_backlog and end is not None and not attempt.has_succeeded
    return ListedAttempt(
        number=attempt.number,
        agent=attempt.agent,
        role="reviewer" if attempt.reviews else "worker",
        state=state.value,
        started=attempt.started,
        ended=end.time if end else None,
        reason=reason,
        report=attempt.verdict.report if attempt.verdict else None,
        tokens=None if used == Usage() else used.tokens,
        cost_usd=used.cost_usd,
        log=attempt.log if has_log else None,
        fixes=attempt.fixes,
        failures=tuple(failure.reason for failure in attempt.failures[: attempt.fixes]),
        conflicts=attempt.conflicts,
        was_finished_by_run=attempt.was_finished_by_run,
        host=attempt.host,
        revision=attempt.baseline.revision if attempt.baseline else None,
        denied=conversation.denied(context, attempt),
        is_gone=is_given_up and not records.has_archive(context.store, attempt.agent),
    )
