"""The steps of a run that only change the backlog.

An attempt is recorded before its agent is made, so a kill never leaves an agent that no task owns.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

from agenthome.backlog import storage
from agenthome.backlog.entry import Attempt, Entry, Stage
from agenthome.git import refs
from agenthome.runner import launch, on_hosts
from agenthome.runner.case import Case, tell
from agenthome.runner.decide import Limits
from agenthome.sessions import window
from agenthome.state import events, task_store
from agenthome.state.context import Context
from agenthome.state.events import EventKind
from agenthome.util import text


def begin(context: Context, limits: Limits, entry: Entry, workers: int) -> None:
    number = entry.next_number
    places = on_hosts.choose(context, limits.hosts, entry.definition.profile, workers)
    _add_attempts(context, entry, number, f"run-{entry.id}-{number}", places, None)


def begin_review(case: Case) -> None:
    author = case.attempt
    stem = f"run-{case.entry.id}-{author.number}-review"
    places = on_hosts.choose(case.context, case.limits.hosts, launch.REVIEWER, 1)
    _add_attempts(case.context, case.entry, author.number, stem, places, author.agent)


def readmit(case: Case) -> None:
    """The loop must not wait for a host, so for an agent on one, `launch` forgets the exit."""
    if not case.attempt.host and (agent := case.context.find_agent(case.attempt.agent)):
        window.forget_exit(agent)  # Or `launch` would take it for started.
    case.advance(Stage.STARTING)


def abandon(context: Context, entry: Entry) -> None:
    def change(latest: Entry) -> Entry:
        is_same = (latest.outcome, latest.counted_from) == (None, entry.counted_from)
        return replace(latest, outcome="abandoned") if is_same else latest

    if storage.update(context, entry.id, change).outcome == "abandoned":
        summary = f"abandoned after {text.count(entry.tries(entry.counted_from), 'attempt')}"
        events.append(context, EventKind.ABANDONED, f"{entry.id} was {summary}", task=entry.id)
        tell(context, entry, summary)


def _add_attempts(
    context: Context,
    entry: Entry,
    number: int,
    stem: str,
    hosts: list[str | None],
    reviews: str | None,
) -> None:
    new = tuple(
        Attempt(number, name, task_store.now(), reviews=reviews, host=host)
        for host, name in zip(hosts, _free_names(context, entry, stem), strict=False)
    )

    def change(latest: Entry) -> Entry:
        """A lead may have dropped or changed the task since the run read it."""
        is_same = (latest.outcome, latest.definition) == (None, entry.definition)
        return replace(latest, attempts=latest.attempts + new) if is_same else latest

    storage.update(context, entry.id, change)


def _free_names(context: Context, entry: Entry, stem: str) -> Iterator[str]:
    """A run must never take someone else's agent, folder or branch for its own."""
    used = {attempt.agent for attempt in entry.attempts}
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
