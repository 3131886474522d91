"""The steps of a run that only change the backlog.

An attempt is recorded before its agent is made, so a kill never leaves an agent that no task owns.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count, islice

from agenthome.backlog import storage
from agenthome.backlog.entry import Attempt, Entry, Stage
from agenthome.git import refs
from agenthome.runner.case import Case, tell
from agenthome.sessions import window
from agenthome.state import agents, events, task_store
from agenthome.state.context import Context
from agenthome.state.events import EventKind
from agenthome.util import text


def begin(context: Context, entry: Entry, workers: int) -> None:
    number = entry.next_number
    _add_attempts(context, entry, number, f"run-{entry.id}-{number}", workers, None)


def begin_review(case: Case) -> None:
    author = case.attempt
    stem = f"run-{case.entry.id}-{author.number}-review"
    _add_attempts(case.context, case.entry, author.number, stem, 1, author.agent)


def readmit(case: Case) -> None:
    if record := agents.find(case.context.store, case.attempt.agent):
        window.forget_exit(case.context, record)  # Or `launch` would take it for started.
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
    context: Context, entry: Entry, number: int, stem: str, how_many: int, reviews: str | None
) -> None:
    names = islice(_free_names(context, entry, stem), how_many)
    new = tuple(Attempt(number, name, task_store.now(), reviews=reviews) for name in names)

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
            or agents.exists(context.store, name)
            or (context.homes / name).exists()
            or refs.tip(context.repo, context.settings.branch_prefix + name)
        )
        if not is_taken:
            yield name
