"""`task list` and `task show`. They take no agent's lock, and change no task."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace

from agenthome import hosts
from agenthome.backlog import storage, workers
from agenthome.backlog.entry import Attempt, Entry, Stage
from agenthome.errors import AgenthomeError, short_list
from agenthome.results.backlog import WAITS_FOR, ListedAttempt, ListedTask
from agenthome.results.tasks import Task
from agenthome.state import task_store
from agenthome.state.context import Context
from agenthome.state.task_store import TaskState
from agenthome.tasks import feedback, reports, submissions, task_state

# A task that several workers race for shows the state of the one that has got furthest.
_STATES = {
    Stage.SUBMITTED: "submitted",
    Stage.VERIFIED: "verified",
    Stage.WORKING: "assigned",
    Stage.STARTING: "assigned",
    Stage.PAUSED: "assigned",
    Stage.WAITING: "queued",
    Stage.BLOCKED: "blocked",
}


def list_all(context: Context) -> list[ListedTask]:
    if remote := [agent for agent in context.agents() if agent.host]:
        hosts.glance.at(context, remote)
    return as_stored(context)


def as_stored(context: Context) -> list[ListedTask]:
    """The backlog in its order, then the tasks that were assigned directly, oldest first."""
    entries = storage.entries(context)
    attempts = [attempt for entry in entries for attempt in entry.attempts]
    ours = {attempt.task for attempt in attempts}
    by_agent = {attempt.agent: attempt for attempt in attempts}
    ids = (file.stem for file in context.store.glob("tasks/*.json") if file.stem not in ours)
    stored = filter(None, (task_store.load(context, task_id) for task_id in ids))
    direct = {t.id: t for t in stored if not _is_made_for(context, t, by_agent.get(str(t.agent)))}
    for agent in context.agents():  # The first release kept a task with its agent.
        if (latest := task_store.assignment(agent)) and latest.task.agent is None:
            direct[latest.task.id] = replace(latest.task, agent=agent.name, agent_id=agent.id)
    oldest_first = sorted(direct.values(), key=lambda task: task.assigned)
    return [*describe_all(context, entries), *(_assigned(context, task) for task in oldest_first)]


def _is_made_for(context: Context, task: Task, attempt: Attempt | None) -> bool:
    """A run assigns a task, then records that. After a kill in between, it assigns another."""
    if attempt is None or task.assigned < attempt.started:
        return False
    recorded = task_store.load(context, attempt.task) if attempt.task else None
    return recorded is None or task.assigned < recorded.assigned


def show(context: Context, task_id: str) -> ListedTask:
    if entry := storage.find(context, task_id):
        return describe(context, entry)
    tasks = {task.id: task for task in list_all(context)}
    if task_id not in tasks:
        raise storage.unknown_task_error(task_id, tasks)
    return tasks[task_id]


def describe(context: Context, entry: Entry) -> ListedTask:
    needed = filter(None, (storage.find(context, task_id) for task_id in entry.definition.after))
    return _describe(context, entry, {other.id: other for other in needed})


def describe_all(context: Context, entries: list[Entry]) -> list[ListedTask]:
    by_id = {entry.id: entry for entry in entries}
    return [_describe(context, entry, by_id) for entry in entries]


def total_cost(costs: Iterable[float | None]) -> float | None:
    known = [cost for cost in costs if cost is not None]
    return round(sum(known), 8) if known else None


def _describe(context: Context, entry: Entry, others: Mapping[str, Entry]) -> ListedTask:
    definition, current = entry.definition, _furthest(entry)
    shown = current or entry.last(Stage.DONE) or entry.last(Stage.FAILED)
    history = tuple(_shown(context, attempt) for attempt in entry.attempts)
    reason = shown.reason if shown else None
    if entry.outcome == "dropped":
        reason = None
    elif current and _is_answered(context, current):
        reason = "it has its answer, and goes on with `agenthome run`"
    elif current and current.stage is Stage.VERIFIED:
        reason = reason or _review_problem(entry, current)
    elif not (entry.outcome or current):
        reason = _waits_for(entry, others) or reason
    return ListedTask(
        id=entry.id,
        goal=definition.goal,
        state=_state(context, entry, current),
        after=definition.after,
        agent=shown.agent if shown and (current or entry.outcome) else None,
        attempts=entry.tries(),
        reason=reason,
        outputs=definition.outputs,
        checks=definition.checks,
        allow=definition.allow,
        profile=definition.profile,
        race=definition.race,
        cost_usd=total_cost(attempt.cost_usd for attempt in history),
        reports=shown.reports if shown else None,
        pull_request=shown.pull_request if shown else None,
        history=history,
    )


def _furthest(entry: Entry) -> Attempt | None:
    return next(filter(None, map(entry.last, _STATES)), None)


def _state(context: Context, entry: Entry, current: Attempt | None) -> str:
    if not entry.is_done and workers.landed_attempt(context, entry):
        return "landed"
    if entry.outcome or current is None:
        return entry.outcome or "queued"
    is_about_to_start = current.task is None or _is_answered(context, current)
    return "queued" if is_about_to_start else _STATES[current.stage]


def _is_answered(context: Context, attempt: Attempt) -> bool:
    agent = context.find_agent(attempt.agent) if attempt.stage is Stage.BLOCKED else None
    latest = task_store.assignment(agent) if agent else None
    return latest is not None and latest.block is None


def _review_problem(entry: Entry, author: Attempt) -> str | None:
    reviewers = [attempt for attempt in entry.attempts if attempt.reviews == author.agent]
    if not reviewers or reviewers[-1].stage is not Stage.FAILED:
        return None
    return (
        f"its review failed: {reviewers[-1].reason}. Read `agenthome diff {author.agent}`, "
        f"and run `agenthome review approve {author.agent}` or `reject`"
    )


def _waits_for(entry: Entry, others: Mapping[str, Entry]) -> str | None:
    def label(task_id: str) -> str:
        other = others.get(task_id)
        if other is None:
            return f"{task_id} (missing)"
        current = _furthest(other)
        why = other.outcome or (current.stage if current and current.stage.is_set_aside else None)
        return f"{task_id} ({why})" if why else task_id

    unmet = [i for i in entry.definition.after if i not in others or not others[i].is_done]
    return f"{WAITS_FOR} {short_list(map(label, unmet))}" if unmet else None


def _shown(context: Context, attempt: Attempt) -> ListedAttempt:
    used = workers.usage(context, attempt)
    # The log of a worker on a host is copied here only when it is stopped or retired.
    has_log = not attempt.host or (attempt.log and attempt.log.exists())
    return ListedAttempt(
        number=attempt.number,
        agent=attempt.agent,
        role="reviewer" if attempt.reviews else "worker",
        state=attempt.stage.value,
        started=attempt.started,
        ended=attempt.ended,
        reason=attempt.reason,
        report=attempt.report,
        tokens=used.tokens if used else None,
        cost_usd=used.cost_usd if used else None,
        log=attempt.log if has_log else None,
        fixes=attempt.fixes,
        host=attempt.host,
    )


def _assigned(context: Context, task: Task) -> ListedTask:
    name, state, reason, pull_request = str(task.agent), task.status, None, None
    agent = context.find_agent(name)
    if agent and agent.id == task.agent_id:
        latest = task_store.assignment(agent)
        if latest and latest.task.id == task.id:
            state, reason = latest.state.value, feedback.task_detail(agent, latest)
            with suppress(AgenthomeError):  # `team list` says what is wrong with its worktree.
                state = task_state.current_state(agent, latest).value
        own = (s for s in reversed(submissions.of_agent(agent)) if s.task == task.id)
        pull_request = next((submission.pull_request for submission in own), None)
    elif not TaskState(state).is_closed:
        reason = f"{name} has retired"
    report = reports.latest(context, name, task.id)
    attempt = ListedAttempt(
        1, name, "worker", state, task.assigned, None, reason, report.path if report else None
    )
    return ListedTask(
        id=task.id,
        goal=task.goal,
        state=state,
        after=(),
        agent=name,
        attempts=1,
        reason=reason,
        in_backlog=False,
        outputs=tuple(task.outputs),
        checks=task.checks,
        pull_request=pull_request,
        history=(attempt,),
    )
