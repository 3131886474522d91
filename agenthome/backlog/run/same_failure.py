"""Noticing that different tasks fail in the same way, as when the runtime or a tool is broken."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from agenthome.errors import RefusedError, short_list
from agenthome.project.context import Context
from agenthome.project.store import events, task_store
from agenthome.project.store.events import EventKind
from agenthome.project.task import Attempt, Failure, Task, Wait
from agenthome.results.tasks import Report

# Times, durations, ports, and the ids of processes and requests.
_VARYING = re.compile(r"[\w-]*\d{3}[\w-]*|\d+(?:[.:]\d+)+")


def symptom(agent: str, words: Iterable[object], tests: Iterable[str] = ()) -> str:
    text = _VARYING.sub("", "\n".join(map(str, words)).replace(agent, ""))
    return hashlib.sha256(ascii([text, *tests]).encode()).hexdigest()[:16]


def symptom_of_checks(report: Report) -> str | None:
    """A check that prints nothing is alike only to the same command."""
    failed = [run for run in report.checks if not run.ok]
    words = [(r.status, bool(r.failures) or r.last_output.strip() or r.command) for r in failed]
    tests = (test for run in failed for test in run.failures)
    return symptom(report.agent, words, tests) if failed else None


def find(tasks: Sequence[Task], since: str) -> str | None:
    """A symptom that two tasks have had. Work that gets through after that shows it was chance.

    One that comes back after it was excused, though other work has got through, is the task's own.
    """
    success, by_symptom = _last_success(tasks), defaultdict(set)
    for task in tasks:
        failures = _with_symptoms(task)
        its_own = {f.symptom for f in failures if f.is_excused and f.time < success}
        for failure in failures:
            if failure.time > max(since, success) and failure.symptom not in its_own:
                by_symptom[failure.symptom].add(task.id)
    return next((shared for shared, ids in by_symptom.items() if len(ids) > 1), None)


def suspects(tasks: Sequence[Task]) -> frozenset[str]:
    success = _last_success(tasks)
    return frozenset(
        task.id
        for task in tasks
        if any(failure.is_excused and failure.time > success for failure in _with_symptoms(task))
    )


def _with_symptoms(task: Task) -> list[Failure]:
    return [f for attempt in task.attempts for f in attempt.failures if f.symptom]


def _last_success(tasks: Sequence[Task]) -> str:
    """Verification is not enough, since `land.check` comes after it."""
    workers = [attempt for task in tasks for attempt in task.attempts if not attempt.reviews]
    times = [attempt.end.time for attempt in workers if attempt.end and attempt.has_succeeded]
    return max([*times, *(a.verified for a in workers if a.submission)], default="")


def excuse(context: Context, shared: str) -> RefusedError:
    """Give back the attempts that failed with this symptom. Returns the error that ends the run."""

    def excused(attempt: Attempt) -> Attempt:
        failures = (
            f.replace(is_excused=True) if f.symptom == shared else f for f in attempt.failures
        )
        has_it = any(failure.symptom == shared for failure in attempt.failures)
        wait = Wait.PLACE if has_it and attempt.waits_for is Wait.RESUME else attempt.waits_for
        return attempt.replace(failures=tuple(failures), waits_for=wait)

    def change(task: Task) -> Task:
        new = task.replace(attempts=tuple(map(excused, task.attempts)))
        return new.replace(given_up=None) if new != task and task.given_up == "abandoned" else new

    last: dict[str, Failure] = {}
    for task in task_store.backlog(context):
        alike = [failure for failure in _with_symptoms(task) if failure.symptom == shared]
        if alike and not task.is_done and task.given_up != "dropped":
            last[task.id] = alike[-1]
            if task_store.update(context, task.id, change).given_up != task.given_up:
                events.append(context, EventKind.QUEUED, task.spec.goal, task=task.id)
    reason = next((failure.reason for failure in last.values()), "")
    return RefusedError(
        "same_failure",
        f"{short_list(last)} failed in the same way: {reason}",
        "Fix the cause, and then run again. Other tasks then go first, in case it lies in these.",
        tasks=tuple(last),
    )
