"""Noticing that different tasks fail in the same way, as when the runtime or a tool is broken."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from agenthome.errors import RefusedError, short_list
from agenthome.project.context import Context
from agenthome.project.store import events, task_store
from agenthome.project.store.events import EventKind
from agenthome.project.task import Attempt, Failure, Task
from agenthome.results.tasks import Report

# Times, durations, ports, and the ids of processes and requests.
_VARYING = re.compile(r"[\w-]*\d{3}[\w-]*|\d+(?:[.:]\d+)+")


def symptom(agent: str, words: Iterable[object]) -> str:
    text = _VARYING.sub("", "\n".join(map(str, words)).replace(agent, ""))
    return hashlib.sha256(ascii(text).encode()).hexdigest()[:16]


def symptom_of_checks(report: Report) -> str | None:
    """A check that prints nothing is alike only to the same command."""
    failed = [run for run in report.checks if not run.ok]
    words = [(run.status, run.failures or run.last_output.strip() or run.command) for run in failed]
    return symptom(report.agent, words) if failed else None


def find(tasks: Sequence[Task], since: str) -> str | None:
    """A symptom that two tasks have had. Work that is verified after that shows it was chance."""
    attempts = [(task, attempt) for task in tasks for attempt in task.attempts]
    since = max([since, *(attempt.verified for _, attempt in attempts)])
    by_symptom = defaultdict(set)
    for task, attempt in attempts:
        for failure in attempt.failures:
            if failure.symptom and failure.time > since:
                by_symptom[failure.symptom].add(task.id)
    return next((shared for shared, ids in by_symptom.items() if len(ids) > 1), None)


def excuse(context: Context, shared: str) -> RefusedError:
    """Give back the attempts that failed with this symptom. Returns the error that ends the run."""

    def excused(attempt: Attempt) -> Attempt:
        failures = (
            f.replace(is_excused=True) if f.symptom == shared else f for f in attempt.failures
        )
        return attempt.replace(failures=tuple(failures))

    def change(task: Task) -> Task:
        new = task.replace(attempts=tuple(map(excused, task.attempts)))
        return new.replace(given_up=None) if new != task and task.given_up == "abandoned" else new

    last: dict[str, Failure] = {}
    for task in task_store.backlog(context):
        alike = [f for a in task.attempts for f in a.failures if f.symptom == shared]
        if alike and not task.is_done and task.given_up != "dropped":
            last[task.id] = alike[-1]
            if task_store.update(context, task.id, change).given_up != task.given_up:
                events.append(context, EventKind.QUEUED, task.spec.goal, task=task.id)
    reason = next((failure.reason for failure in last.values()), "")
    return RefusedError(
        "same_failure",
        f"{short_list(last)} failed in the same way: {reason}",
        "Fix the cause, and then `agenthome run` carries on. If it lies in the tasks after all, "
        "change or drop them.",
        tasks=tuple(last),
    )
