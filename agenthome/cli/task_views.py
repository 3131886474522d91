"""Tasks, their reports and runs, for people."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import datetime

import agenthome
from agenthome.cli.formatting import (
    Grid,
    Output,
    Row,
    display_path,
    dollars,
    one_line,
    state,
    to_the_minute,
    wrapped,
)
from agenthome.errors import short_list
from agenthome.util.text import count, duration

NO_TASKS = "No tasks yet. Add one with `agenthome task add --goal TEXT`."


def listing(tasks: Sequence[agenthome.Task]) -> Iterator[Output]:
    yield Grid(map(cells, tasks), NO_TASKS, ("AFTER", "AGENT", "COST", "TRIES"))
    if reasons := [f"{t.id}: {t.reason}" for t in tasks if t.reason and not t.waits_for]:
        yield ["", *(wrapped(one_line(reason)) for reason in reasons)]


def cells(task: agenthome.Task) -> Row:
    return {
        "ID": task.id,
        "STATE": state(task.state),
        "AFTER": one_line(" ".join(task.after), 24),
        "AGENT": task.agent,
        "TRIES": str(task.attempts or ""),
        "COST": dollars(task.cost_usd),
        "GOAL": task.goal,
    }


def details(task: agenthome.Task) -> Iterator[str]:
    yield f"{task.id}: {task.state}"
    yield from (f"  {line}" for line in task.goal.splitlines())
    facts: dict[str, Sequence[object]] = {
        "reason": [task.reason],
        "after": [", ".join(task.after)],
        "profile": [task.profile],
        "model": [task.model],
        "race": [task.race if task.race > 1 else None],
        "output": task.outputs,
        "check": task.checks,
        "allow": task.allow or (),
        "reports": [display_path(task.reports)],
        "pull": [task.pull_request and task.pull_request.url],
        "commit": [task.commit],
        "evidence": [task.evidence],
        "cost": [dollars(task.cost_usd)],
    }
    if lines := [f"{name:<8} {v}" for name, values in facts.items() for v in values if v]:
        yield from ["", *lines]
    for attempt in task.history:
        yield ""
        yield from _attempt(attempt, in_backlog=task.in_backlog)


def _attempt(attempt: agenthome.ListedAttempt, *, in_backlog: bool) -> Iterator[str]:
    is_review = attempt.role == "reviewer"
    what = "Review of attempt" if is_review else "Attempt"
    yield f"{what} {attempt.number}, by {attempt.agent}: {attempt.state}"
    is_given_up = attempt.ended and attempt.state in ("failed", "cancelled")
    is_saved = in_backlog and is_given_up and not (is_review or attempt.is_gone)
    tokens = "" if attempt.tokens is None else f"{attempt.tokens:,} tokens"
    facts = {
        "started": f"{to_the_minute(attempt.started)} UTC",
        "took": attempt.ended and duration(_seconds(attempt.ended) - _seconds(attempt.started)),
        "fixes": attempt.fixes,
        "reason": attempt.reason,
        "report": display_path(attempt.report),
        "log": display_path(attempt.log),
        "work": is_saved and f"agenthome team restore {attempt.agent}",
        "cost": ", ".join(filter(None, [dollars(attempt.cost_usd), tokens])),
    }
    yield from (f"  {name:<8} {value}" for name, value in facts.items() if value)
    yield from (f"  {'denied':<8} {call}" for call in attempt.denied)


def _seconds(time: str) -> float:
    return datetime.fromisoformat(time).timestamp()


def report(result: agenthome.Report) -> Iterator[Output]:
    rows = [(finding.ok, finding.subject, finding.detail) for finding in result.findings]
    rows += [(run.ok, run.command, run.result) for run in result.checks]
    yield Grid(
        {"RESULT": state("ok" if ok else "failed"), "WHAT": what, "DETAIL": detail}
        for ok, what, detail in rows
    )
    yield ""
    if result.start and result.end:
        yield f"Revisions: {result.start[:10]} to {result.end[:10]}"
        yield f"Changed: {short_list(result.changed, 10) or 'nothing'}"
    if result.uncommitted:
        yield f"Not committed: {short_list(result.uncommitted, 10)}"
    if result.claimed and result.claimed.note:
        yield f"Claimed, not verified: {result.claimed.note}"
    yield [f"Warning: {warning}" for warning in result.warnings]
    yield f"Report: {display_path(result.path)}"


def run_plan(run: agenthome.RunSummary) -> Iterator[Output]:
    ids = set(run.left)
    if left := [task for task in run.tasks if task.id in ids]:
        yield listing(left)
    yield f"A run could start, and has {count(len(left), 'task')} left. Nothing was started."


def run_summary(run: agenthome.RunSummary) -> Iterator[Output]:
    if not run.tasks:
        yield "The backlog is empty. Add a task with `agenthome task add --goal TEXT`."
        return
    by_id = {task.id: task for task in run.tasks}
    finished, left = [by_id[i] for i in run.finished], [by_id[i] for i in run.left]
    if landed := [task.id for task in finished if task.state == "landed"]:
        yield wrapped(f"Landed: {', '.join(landed)}")
    for task in finished:
        if task.state == "verified":
            yield f"Reported: {task.id}, in {display_path(task.reports)}"
        elif task.state == "submitted":
            where = task.pull_request.url if task.pull_request else "a branch with no pull request"
            yield f"Submitted: {task.id}, as {where}"
    for task in left:
        who = f" ({task.agent})" if task.state in ("blocked", "stopped, not delivered") else ""
        why = f": {task.reason}" if task.reason else ""
        yield wrapped(one_line(f"Left: {task.id} is {task.state}{who}{why}"))
    for task in finished + left:
        if denied := dict.fromkeys(call for attempt in task.history for call in attempt.denied):
            more = f", and {len(denied) - 1} more in `agenthome task show {task.id}`"
            first = f"Denied in {task.id}: {next(iter(denied))}"
            yield wrapped(one_line(first + more if len(denied) > 1 else first))
    cost = "no cost was reported" if run.cost_usd is None else f"cost {dollars(run.cost_usd)}"
    unknown = sum(attempt.cost_usd is None for task in finished + left for attempt in task.history)
    if run.cost_usd is not None and unknown:
        cost += f", and {count(unknown, 'attempt')} reported none"
    yield f"{len(finished)} finished, {len(left)} left, in {duration(run.seconds)}; {cost}."
