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
        "changed": [change_size(task)],
        "flaky": task.flaky,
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
    numbers = f"s {attempt.number} to " if attempt.fixes else " "
    yield f"{what}{numbers}{attempt.number + attempt.fixes}, by {attempt.agent}: {attempt.state}"
    is_given_up = attempt.ended and attempt.state in ("failed", "cancelled")
    is_saved = in_backlog and is_given_up and not (is_review or attempt.is_gone)
    tokens = "" if attempt.tokens is None else f"{attempt.tokens:,} tokens"
    facts = {
        "started": f"{to_the_minute(attempt.started)} UTC",
        "took": attempt.ended and duration(seconds_of(attempt)),
        "merged": attempt.conflicts and f"main, for {count(attempt.conflicts, 'conflict')}",
        "reason": attempt.reason,
        "report": display_path(attempt.report),
        "log": display_path(attempt.log),
        "work": is_saved and f"agenthome team restore {attempt.agent}",
        "cost": ", ".join(filter(None, [dollars(attempt.cost_usd), tokens])),
    }
    yield from (f"  {name:<8} {value}" for name, value in facts.items() if value)
    for number, reason in enumerate(attempt.failures, attempt.number):
        yield f"  {'failed':<8} attempt {number}: {reason}"
    yield from (f"  {'denied':<8} {call}" for call in attempt.denied)


def seconds_of(attempt: agenthome.ListedAttempt) -> float:
    """0 until it has ended."""
    ended = datetime.fromisoformat(attempt.ended or attempt.started)
    return (ended - datetime.fromisoformat(attempt.started)).total_seconds()


def change_size(task: agenthome.Task) -> str | None:
    return f"{count(task.files, 'file')}, +{task.added} -{task.removed}" if task.files else None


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
