"""Recording how far an attempt has got, and telling whoever watches the run."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from agenthome.backlog import storage
from agenthome.backlog.entry import Attempt, Entry, Stage
from agenthome.errors import AgenthomeError
from agenthome.progress import Event
from agenthome.state import task_store
from agenthome.state.context import Context
from agenthome.util.text import cut

_MAX_REASON = 1000


def tell(context: Context, entry: Entry, message: str, agent: str | None = None) -> None:
    context.emit(Event("task", context.masked(f"{entry.id}: {message}"), agent))


def advance(
    context: Context,
    entry: Entry,
    attempt: Attempt,
    stage: Stage,
    reason: str | None = None,
    then: Callable[[Entry], Entry] = lambda entry: entry,
    **fields: Any,
) -> bool:
    """Move an attempt to a stage, and apply `then` in the same write.

    Returns False, and changes nothing, if the attempt was cancelled in the meantime.
    """
    reason = reason and cut(context.masked(reason), _MAX_REASON)
    ended = task_store.now() if stage.is_over else None

    def change(latest: Entry) -> Entry:
        current = latest.attempt_by(attempt.agent)
        if current.stage is not attempt.stage:
            return latest
        return then(
            latest.with_attempt(replace(current, stage=stage, reason=reason, ended=ended, **fields))
        )

    return storage.update(context, entry.id, change).attempt_by(attempt.agent).stage is stage


def fail(
    context: Context, entry: Entry, attempt: Attempt, reason: str, report: Path | None = None
) -> None:
    def stop_its_reviewer(latest: Entry) -> Entry:
        is_only_worker = attempt.stage in (Stage.VERIFIED, Stage.SUBMITTED)
        why = "there is nothing left to review"
        return latest.with_rest_cancelled(why, task_store.now()) if is_only_worker else latest

    if advance(
        context,
        entry,
        attempt,
        Stage.FAILED,
        reason,
        stop_its_reviewer,
        report=report or attempt.report,
    ):
        what = "the review" if attempt.reviews else f"attempt {attempt.number}"
        tell(context, entry, f"{what} failed: {reason}", attempt.agent)


def landed(context: Context, entry: Entry, attempt: Attempt) -> None:
    """Work that is on main has landed, even if its task was dropped while that was under way."""

    def change(latest: Entry) -> Entry:
        now, current = task_store.now(), latest.attempt_by(attempt.agent)
        merged = current.pull_request and replace(current.pull_request, state="merged")
        done = replace(current, stage=Stage.DONE, reason=None, ended=now, pull_request=merged)
        latest = latest.with_attempt(done).with_rest_cancelled("the task has landed", now)
        return replace(latest, outcome="landed")

    storage.update(context, entry.id, change)
    tell(context, entry, "landed", attempt.agent)


def held_up(context: Context, entry: Entry, attempt: Attempt, error: AgenthomeError) -> None:
    """Record an error that is no fault of the attempt, which stays at its stage."""
    reason = f"{error.message}. {error.hint}"
    latest = (storage.find(context, entry.id) or entry).attempt_by(attempt.agent)
    if not latest.stage.is_over:
        advance(context, entry, latest, latest.stage, reason)
    tell(context, entry, f"held up: {reason}", attempt.agent)
