"""The steps of a run that only change the backlog.

An attempt is recorded before its agent is made, so a kill never leaves an agent that no task owns.
"""

from collections.abc import Iterator
from itertools import count

from agenthome.backlog.run import launch, on_hosts
from agenthome.backlog.run.decide import Limits
from agenthome.backlog.run.worker import Worker, tell
from agenthome.git import refs
from agenthome.project.context import Context
from agenthome.project.store import events, task_store
from agenthome.project.store.events import EventKind
from agenthome.project.task import Attempt, Task, Wait
from agenthome.util import text
from agenthome.util.text import now


def begin(context: Context, limits: Limits, task: Task, workers: int) -> None:
    number = task.next_number
    places = on_hosts.choose(context, limits.hosts, task.spec.profile, workers)
    _add_attempts(context, task, number, f"run-{task.id}-{number}", places, None)


def begin_review(worker: Worker) -> None:
    author = worker.attempt
    stem = f"run-{worker.task.id}-{author.number}-review"
    places = on_hosts.choose(worker.context, worker.limits.hosts, launch.REVIEWER, 1)
    _add_attempts(worker.context, worker.task, author.number, stem, places, author.agent)


def readmit(worker: Worker) -> None:
    worker.wait_for(Wait.START)


def abandon(context: Context, task: Task) -> None:
    def change(latest: Task) -> Task:
        is_same = latest.is_to_do and latest.counted_from == task.counted_from
        return latest.replace(given_up="abandoned") if is_same else latest

    if task_store.update(context, task.id, change).given_up == "abandoned":
        summary = f"abandoned after {text.count(task.tries(task.counted_from), 'attempt')}"
        events.append(context, EventKind.ABANDONED, f"{task.id} was {summary}", task=task.id)
        tell(context, task, summary)


def _add_attempts(
    context: Context,
    task: Task,
    number: int,
    stem: str,
    hosts: list[str | None],
    reviews: str | None,
) -> None:
    new = tuple(
        Attempt(number, name, now(), reviews=reviews, waits_for=Wait.START, host=host)
        for host, name in zip(hosts, _free_names(context, task, stem), strict=False)
    )

    def change(latest: Task) -> Task:
        """A lead may have dropped or changed the task since the run read it."""
        is_same = latest.is_to_do and latest.spec == task.spec
        return latest.replace(attempts=latest.attempts + new) if is_same else latest

    task_store.update(context, task.id, change)


def _free_names(context: Context, task: Task, stem: str) -> Iterator[str]:
    """A run must never take someone else's agent, folder or branch for its own."""
    used = {attempt.agent for attempt in task.attempts}
    # With a hyphen here, the tasks `a` and `a-1` could give the same name.
    for name in (stem if number == 1 else f"{stem}_{number}" for number in count(1)):
        is_taken = (
            name in used
            or context.has_agent(name)
            or (context.homes / name).exists()
            or refs.tip(context.repo, context.settings.branch_prefix + name)
        )
        if not is_taken:
            yield name
