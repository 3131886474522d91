"""Tasks and runs, for people."""

import textwrap
from collections.abc import Iterator, Sequence
from datetime import datetime

from agenthome.cli import views
from agenthome.cli.screen import Screen, display_path
from agenthome.results.backlog import ListedTask, RunSummary
from agenthome.util.text import count, duration

_MAX_REASON = 400
NO_TASKS = "No tasks yet. Add one with `agenthome task add --goal TEXT`."
DROPPED_FIRST = ("AFTER", "AGENT", "COST", "TRIES")


def table(screen: Screen, tasks: Sequence[ListedTask]) -> None:
    if not tasks:
        screen.line(NO_TASKS)
        return
    views.fitted_table(screen, list(map(cells, tasks)), DROPPED_FIRST)
    explained = [t for t in tasks if t.reason and not t.waits_for]
    if explained:
        screen.line()
    for task in explained:
        _wrapped(screen, f"{task.id}: {task.reason}")


def cells(task: ListedTask) -> dict[str, str]:
    return {
        "ID": task.id,
        "STATE": task.state,
        "AFTER": views.one_line(" ".join(task.after), 24),
        "AGENT": task.agent or "",
        "TRIES": str(task.attempts or ""),
        "COST": views.dollars(task.cost_usd),
        "GOAL": task.goal,
    }


def details(task: ListedTask) -> Iterator[str]:
    yield f"{task.id}: {task.state}"
    yield from (f"  {line}" for line in task.goal.splitlines())
    yield ""
    pull_request = task.pull_request
    facts: dict[str, Sequence[object]] = {
        "reason": [task.reason],
        "after": [", ".join(task.after)],
        "profile": [task.profile],
        "race": [task.race if task.race > 1 else None],
        "output": task.outputs,
        "check": task.checks,
        "allow": task.allow or (),
        "reports": [display_path(task.reports)],
        "pull": [pull_request and pull_request.url],
        "cost": [views.dollars(task.cost_usd)],
    }
    yield from (f"{name:<8} {value}" for name, values in facts.items() for value in values if value)
    for attempt in task.history:
        what = "Review of attempt" if attempt.role == "reviewer" else "Attempt"
        tokens = "" if attempt.tokens is None else f"{attempt.tokens:,} tokens"
        is_saved = (
            task.in_backlog
            and attempt.role == "worker"
            and attempt.state in ("failed", "cancelled")
        )
        about = {
            "started": f"{views.format_time(attempt.started)} UTC",
            "took": attempt.ended and duration(_seconds(attempt.ended) - _seconds(attempt.started)),
            "fixes": attempt.fixes,
            "reason": attempt.reason,
            "report": display_path(attempt.report),
            "log": display_path(attempt.log),
            "work": f"agenthome team restore {attempt.agent}" if is_saved else None,
            "cost": ", ".join(filter(None, [views.dollars(attempt.cost_usd), tokens])),
        }
        yield from ("", f"{what} {attempt.number}, by {attempt.agent}: {attempt.state}")
        yield from (f"  {name:<8} {value}" for name, value in about.items() if value)


def _seconds(time: str) -> float:
    return datetime.fromisoformat(time).timestamp()


def plan(screen: Screen, run: RunSummary) -> None:
    ids = set(run.left)
    if left := [task for task in run.tasks if task.id in ids]:
        table(screen, left)
    screen.line(f"A run could start, and has {count(len(left), 'task')} left. Nothing was started.")


def summary(screen: Screen, run: RunSummary) -> None:
    if not run.tasks:
        screen.line("The backlog is empty. Add a task with `agenthome task add --goal TEXT`.")
        return
    by_id = {task.id: task for task in run.tasks}
    finished = [by_id[task_id] for task_id in run.finished]
    if landed := [task.id for task in finished if task.state == "landed"]:
        _wrapped(screen, f"Landed: {', '.join(landed)}", most=None)
    for task in finished:
        if task.state == "verified":
            screen.line(f"Reported: {task.id}, in {display_path(task.reports)}")
        elif task.state == "submitted":
            where = task.pull_request.url if task.pull_request else "a branch with no pull request"
            screen.line(f"Submitted: {task.id}, as {where}")
    for task in (by_id[task_id] for task_id in run.left):
        who = f" ({task.agent})" if task.state == "blocked" else ""
        _wrapped(
            screen, f"Left: {task.id} is {task.state}{who}: {task.reason or ''}".removesuffix(": ")
        )
    cost = "no cost was reported" if run.cost_usd is None else f"cost {views.dollars(run.cost_usd)}"
    attempts = (a for task_id in (*run.finished, *run.left) for a in by_id[task_id].history)
    if run.cost_usd is not None and (unknown := sum(a.cost_usd is None for a in attempts)):
        cost += f", and {count(unknown, 'attempt')} reported none"
    screen.line(
        f"{len(finished)} finished, {len(run.left)} left, in {duration(run.seconds)}; {cost}."
    )


def _wrapped(screen: Screen, text: str, most: int | None = _MAX_REASON) -> None:
    line = views.one_line(text, most) if most else text
    width = screen.width() or 100_000
    screen.lines(textwrap.wrap(line, width, subsequent_indent="    ", break_on_hyphens=False))
