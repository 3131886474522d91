"""What a run has done: the Markdown of `report`, and the short form with which a run ends."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from datetime import datetime

import agenthome
from agenthome.cli import task_views
from agenthome.cli.formatting import (
    Output,
    display_path,
    dollars,
    first_paragraph,
    one_line,
    wrapped,
)
from agenthome.errors import short_list
from agenthome.util.text import block, code, count, cut, duration

_MAX_GOAL, _MAX_REASON = 600, 1000
_MAX_NAMED = 30
_UNFINISHED = "its worker left it uncommitted or unsignalled, so the run delivered it"
_PLAIN = re.compile(r"[A-Za-z][A-Za-z0-9 ,-]*")


def plan(run: agenthome.RunSummary) -> Iterator[Output]:
    ids = set(run.left)
    if left := [task for task in run.tasks if task.id in ids]:
        yield task_views.listing(left)
    yield f"A run could start, and has {count(len(left), 'task')} left. Nothing was started."


def summary(run: agenthome.RunSummary) -> Iterator[Output]:
    if not run.tasks:
        yield "The backlog is empty. Add a task with `agenthome task add --goal TEXT`."
        return
    by_id = {task.id: task for task in run.tasks}
    finished, left = [by_id[i] for i in run.finished], [by_id[i] for i in run.left]
    if run.needs:
        yield "Needs you:"
        for need in run.needs:
            yield wrapped("  " + one_line(f"{need.task}: {need.what}" if need.task else need.what))
            yield f"    $ {need.commands[0]}"
        yield ""
    if landed := [task.id for task in finished if task.state == "landed"]:
        yield wrapped(f"Landed: {short_list(landed, _MAX_NAMED)}")
    for task in finished:
        if task.state == "verified":
            yield f"Reported: {task.id}, in {display_path(task.reports)}"
        elif task.state == "submitted":
            where = task.pull_request.url if task.pull_request else "a branch with no pull request"
            yield f"Submitted: {task.id}, as {where}"
    yield _left_by_reason(run, left)
    for task in finished + left:
        yield [wrapped(one_line(f"Flaky in {task.id}: {check}")) for check in task.flaky]
        if denied := _denied(task):
            more = f", and {len(denied) - 1} more in `agenthome task show {task.id}`"
            first = f"Denied in {task.id}: {denied[0]}"
            yield wrapped(one_line(first + more if len(denied) > 1 else first))
    cost = _spent(run.cost_usd, run.tokens)
    unknown = sum(attempt.cost_usd is None for task in finished + left for attempt in task.history)
    if run.cost_usd is not None and unknown:
        cost += f", and {count(unknown, 'attempt')} reported none"
    yield f"{len(finished)} finished, {len(left)} left, in {duration(run.seconds)}; {cost}."
    if finished or left:
        yield "`agenthome report` has the details."


def _left_by_reason(run: agenthome.RunSummary, left: list[agenthome.Task]) -> Iterator[Output]:
    """A long backlog can leave hundreds of tasks, most of them for one reason."""
    shown, groups = {need.task for need in run.needs}, dict[str, list[str]]()
    for task in (task for task in left if task.id not in shown):
        reason = "waiting for other tasks" if task.waits_for else task.reason or task.state
        groups.setdefault(reason, []).append(task.id)
    for reason, ids in groups.items():
        yield wrapped(one_line(f"Left: {short_list(ids, 10)} ({reason})"))


def _denied(task: agenthome.Task) -> list[str]:
    return list(dict.fromkeys(call for attempt in task.history for call in attempt.denied))


def _spent(cost: float | None, tokens: int) -> str:
    if cost is None:
        return f"{tokens:,} tokens, with no cost reported" if tokens else "no cost was reported"
    return f"cost {dollars(cost)}"


def markdown(report: agenthome.RunReport) -> list[str]:
    """Its lines. Whatever a user or an agent wrote is in a code span or a code block."""
    begun = [task for task in report.tasks if task.history or task.state != "queued"]
    queued = [task for task in report.tasks if not task.history and task.state == "queued"]
    sections = [f"# {_title(report)}", "## Needs you"]
    sections += ["\n".join(map(_need, report.needs)) or "Nothing."]
    sections += ["## Tasks", _totals(report)]
    for task in begun:
        goal = cut(first_paragraph(task.goal), _MAX_GOAL)
        sections += [f"### {code(task.id)}: {task.state}", block(goal)]
        sections += ["\n".join(f"- {name}: {value}" for name, value in _facts(task) if value)]
    if queued:
        sections += ["## Not started", "\n".join(map(_not_started, queued))]
    return "\n\n".join(filter(None, sections)).split("\n")


def _title(report: agenthome.RunReport) -> str:
    if report.since is None:
        return "Report"
    if report.until is None:
        return f"Report since {_local(report.since)}"
    return f"Report of the run from {_local(report.since)} to {_local(report.until)}"


def _local(time: str) -> str:
    return f"{datetime.fromisoformat(time).astimezone():%Y-%m-%d %H:%M %Z}"


def _need(need: agenthome.Need) -> str:
    task = f"**{code(need.task)}**: " if need.task else ""
    first, *others = map(code, need.commands)
    what, _, why = one_line(need.what, _MAX_REASON).partition(": ")
    said = what if _PLAIN.fullmatch(what) else code(what)
    lines = [f"- {task}{said}" + (f": {code(why)}" if why else ""), f"  - Run {first}"]
    return "\n".join([*lines, *(f"  - Or {command}" for command in others)])


def _totals(report: agenthome.RunReport) -> str:
    if not report.tasks:
        return "No task was worked on."
    states = Counter(task.state for task in report.tasks)
    counts = ", ".join(f"{number} {state}" for state, number in states.most_common())
    return f"{counts}; {_spent(report.cost_usd, report.tokens)}."


def _facts(task: agenthome.Task) -> Iterator[tuple[str, object]]:
    workers = [attempt for attempt in task.history if attempt.role == "worker"]
    conflicts = sum(attempt.conflicts for attempt in workers)
    tokens = sum(attempt.tokens or 0 for attempt in task.history)
    used = f"{tokens:,} tokens" if tokens else ""
    # The workers of a race share a number, and their time.
    by_number = {
        a.number: task_views.seconds_of(a) for a in sorted(workers, key=task_views.seconds_of)
    }
    yield "Commit", task.commit and code(task.commit[:10])
    yield "Pull request", task.pull_request and code(task.pull_request.url)
    yield "Evidence", task.evidence
    yield "Read with care", _is_unfinished(task) and _UNFINISHED
    yield "Changed", task_views.change_size(task)
    yield "Reports", task.reports and code(task.reports)
    yield (
        "Attempts",
        f"{task.attempts}" + (f", and {count(conflicts, 'conflict')}" * bool(conflicts)),
    )
    yield "Time", any(by_number.values()) and duration(sum(by_number.values()))
    yield "Cost", ", ".join(filter(None, [dollars(task.cost_usd), used]))
    reasons = Counter(reason for attempt in workers for reason in _failures(attempt))
    for reason, times in reasons.items():
        yield (
            f"Failed {times} times" if times > 1 else "Failed",
            code(one_line(reason, _MAX_REASON)),
        )
    yield "Reason", task.reason not in reasons and task.reason and code(one_line(task.reason))
    yield from (("Flaky", code(check)) for check in task.flaky)
    yield from (("Denied", code(call)) for call in _denied(task))


def _is_unfinished(task: agenthome.Task) -> bool:
    return any(a.was_finished_by_run and a.state in ("landed", "submitted") for a in task.history)


def _failures(attempt: agenthome.ListedAttempt) -> list[str]:
    last = attempt.reason if attempt.ended and attempt.state == "failed" else None
    return [*attempt.failures, *filter(None, [last])]


def _not_started(task: agenthome.Task) -> str:
    after = f", after {short_list(map(code, task.waits_for))}" if task.waits_for else ""
    return f"- {code(task.id)}{after}: {code(one_line(first_paragraph(task.goal), 100))}"
