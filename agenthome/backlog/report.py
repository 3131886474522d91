"""`report`: what has happened to the tasks, in the last run or since a time."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta

from agenthome.backlog import listing, needs_person, workers
from agenthome.backlog.run import run_state
from agenthome.errors import InputError
from agenthome.project.context import Context
from agenthome.project.store import task_store
from agenthome.project.task import Attempt, Task
from agenthome.results.backlog import RunReport

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_AGE = re.compile(r"(\d+(?:\.\d+)?) ?([smhdw])(?:|in|inutes?|ours?|ays?|eeks?)(?: ago)?")
_DAYS_AGO = {"today": 0, "yesterday": 1}


def build(context: Context, since: str | None) -> RunReport:
    """With a time, the tasks that were assigned directly count too."""
    start = None if since is None else _parse_time(since)
    last = None if start else run_state.LAST.load(context.store)
    start, end = (last.started, last.ended) if last else (start, None)
    context.sites.poll(context.agents())
    tasks = [t for t in task_store.TaskReader(context).tasks() if t.in_backlog or not last]
    listed = listing.describe_all(context, tasks)
    needs = tuple(needs_person.find(context, tasks, listed))
    worked = [t.replace(attempts=new) for t in tasks if (new := _attempts_since(t, start or ""))]
    wanted = {task.id for task in worked} | {need.task for need in needs}
    wanted |= {task.id for task in tasks if task.in_backlog and task.is_to_do}
    spent = last.spent if last and end else workers.total(context, worked)
    shown = tuple(task for task in listed if task.id in wanted)
    return RunReport(start, end, needs, shown, spent.cost_usd, spent.tokens)


def _attempts_since(task: Task, start: str) -> tuple[Attempt, ...]:
    return tuple(attempt for attempt in task.attempts if _last_active(attempt) >= start)


def _last_active(attempt: Attempt) -> str:
    launched = _as_stored(datetime.fromtimestamp(attempt.launched, UTC))
    return max(attempt.started, launched, attempt.end.time if attempt.end else "")


def _parse_time(given: str) -> str:
    words, now = given.strip().lower(), datetime.now()
    with suppress(ValueError, OverflowError):
        if age := _AGE.fullmatch(words):
            return _as_stored(datetime.now(UTC) - timedelta(**{_UNITS[age[2]]: float(age[1])}))
        if words in _DAYS_AGO:
            return _as_stored(datetime.combine(date.today() - timedelta(_DAYS_AGO[words]), time()))
        if clock := re.fullmatch(r"(\d?\d):(\d\d)", words):  # The last time that the clock said so.
            moment = datetime.combine(date.today(), time(int(clock[1]), int(clock[2])))
            return _as_stored(moment - timedelta(days=moment > now))
        return _as_stored(datetime.fromisoformat(words.upper()))
    hint = "Give an age such as 8h or 2d, `yesterday`, 22:00, or a date such as '2026-05-01 22:00'."
    raise InputError("usage", f"'{given:.100}' is not a time", hint)


def _as_stored(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="milliseconds")
