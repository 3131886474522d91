"""The event log: one line of JSON for each change of state, in `events.jsonl` in the store.

An event is appended just after its change, so a reader who sees the event can rely on the change.
The drawback is that a kill between the two loses the event.
"""

import json
import os
import time
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from pathlib import Path

from agenthome.errors import InputError, RefusedError, without_credentials
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store import locks
from agenthome.project.store.stored import Stored
from agenthome.results.agents import LoggedEvent
from agenthome.util import files, log_lines
from agenthome.util.text import count, cut, now
from agenthome.util.value import Value

MAX_EVENTS = 100_000
_MAX_MESSAGE = 500
_NO_NOTE = "with no note"


class _Unlogged(Value):
    task: str
    note: str


_LOG = Stored("events.jsonl", LoggedEvent)
_UNLOGGED = Stored("unlogged-{}.json", _Unlogged, None)


class EventKind(StrEnum):
    ADDED = "added"
    INCOMPLETE = "incomplete"
    REFRESHED = "refreshed"
    REPAIRED = "repaired"
    RESET = "reset"
    REWOUND = "rewound"
    RETIRED = "retired"
    RESTORED = "restored"
    STARTED = "started"
    STOPPED = "stopped"
    WAITING = "waiting"
    IDLE = "idle"
    MESSAGED = "messaged"
    ASSIGNED = "assigned"
    BLOCKED = "blocked"
    CANCELLED = "cancelled"
    DELIVERED = "delivered"
    VERIFIED = "verified"
    FAILED = "failed"
    SYNCED = "synced"
    LANDED = "landed"
    REVERTED = "reverted"
    SUBMITTED = "submitted"
    PULL_REQUEST_CLOSED = "pr_closed"
    PULLED = "pulled"
    REVIEW_ASKED = "review_asked"
    APPROVED = "approved"
    REJECTED = "rejected"
    QUEUED = "queued"
    ABANDONED = "abandoned"
    DROPPED = "dropped"
    RUN_STARTED = "run_started"
    RUN_ENDED = "run_ended"
    MAIN_IS_RED = "main_is_red"
    CLOSED = "closed"
    SECRET_SET = "secret_set"
    SECRET_REMOVED = "secret_removed"
    TRUSTED = "trusted"
    SPARES_CHANGED = "spares_changed"
    ARCHIVE_REMOVED = "archive_removed"


def append(
    context: Context,
    kind: EventKind,
    message: str,
    agent: Agent | str | None = None,
    task: str | None = None,
) -> None:
    """Log an event. The change has already happened, so a failure here is only a warning.

    An agent that may have retired is given by its name.
    """
    name = agent.name if isinstance(agent, Agent) else agent
    try:
        with _locked(context):
            if isinstance(agent, Agent):
                _collect_inbox(agent)
            _write(context, LoggedEvent(now(), kind.value, name, task, message))
    except (OSError, RefusedError) as error:
        context.warn(f"the event '{kind}' was not logged: {error}", name)


def append_for(agent: Agent, kind: EventKind, message: str, task: str | None = None) -> None:
    append(agent.context, kind, message, agent, task)


def append_signal(agent: Agent, kind: EventKind, task: str, note: str) -> None:
    """Log a `delivered` or a `blocked` event.

    A sandboxed agent cannot write the log. Its event waits in its inbox until the log is read, or
    another event is logged for that agent.
    """
    if is_writable(agent.context):
        append_for(agent, kind, note or _NO_NOTE, task)
    else:
        _UNLOGGED.save(agent.inbox, _Unlogged(task, note), f"{time.time_ns()}-{kind}")


def append_from_host(context: Context, event: LoggedEvent) -> None:
    """Log an event with the time at which it happened there."""
    with _locked(context):
        _write(context, event)


def append_once(
    context: Context, kind: EventKind, message: str, agent: Agent | str, task: str | None
) -> None:
    """Log news of a task, unless a command that was then killed has logged it already."""
    earlier = newest_first(context, task) if task else ()
    if not any((event.kind, event.task) == (kind, task) for event in earlier):
        append(context, kind, message, agent, task)


def newest_first(context: Context, word: str) -> Iterator[LoggedEvent]:
    """The events whose line has this word anywhere, such as a name or an id."""
    path = log_file(context)
    with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError), path.open("rb") as log:
        for line, _ in log_lines.backwards(log, word.encode()):
            if event := parse(line, path):
                yield event


def collect_inboxes(context: Context) -> None:
    """Log the events that sandboxed agents have left."""
    waiting = {file.parents[1].name for file in context.store.glob("state/*/inbox/unlogged-*")}
    for agent in context.agents() if waiting else ():
        if agent.id in waiting:
            with suppress(OSError, RefusedError), _locked(context):
                _collect_inbox(agent)


def trim(context: Context, days: float, *, dry_run: bool) -> None:
    """Drop the events that are older than `days`, and all but the newest `MAX_EVENTS`."""
    path = log_file(context)
    if not path.exists():
        return
    with nullcontext() if dry_run else _locked(context), path.open("rb") as log:
        total = sum(1 for _ in log)
        log.seek(0)
        dropped, start = 0, 0
        # Only the start is cut, so that a follower can find its place in what is left.
        for line in log:
            if total - dropped <= MAX_EVENTS and not _is_older(line, days):
                break
            dropped, start = dropped + 1, start + len(line)
        if dropped and not dry_run:
            log.seek(start)
            with files.atomic_write(path, 0o600) as trimmed:
                trimmed.writelines(log)
    if dropped:
        context.note(f"{'would drop' if dry_run else 'dropped'} {count(dropped, 'old event')}")


def log_file(context: Context) -> Path:
    return _LOG.path(context.store)


def is_writable(context: Context) -> bool:
    """False in a sandbox."""
    return os.access(context.store, os.W_OK)


def parse(line: bytes, path: Path) -> LoggedEvent | None:
    """The event on a line of the log. None if the line is damaged."""
    try:
        return _LOG.decode(line, path)
    except InputError as error:
        if error.code == "newer_format":
            raise
        return None


def _is_older(line: bytes, days: float) -> bool:
    """This reads only the time, so that a later release's events do not stop `gc`."""
    with suppress(ValueError, TypeError, KeyError):
        age = datetime.now(UTC) - datetime.fromisoformat(json.loads(line)["time"])
        return age / timedelta(days=1) >= days
    return True


def _write(context: Context, event: LoggedEvent) -> None:
    message = cut(without_credentials(context.masked(event.message)), _MAX_MESSAGE)
    # The id makes each line unique, which is how a follower finds its place after a trim.
    data = _LOG.encode(replace(event, message=message)) | {"id": files.random_hex()}
    descriptor = os.open(log_file(context), os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
    with open(descriptor, "ab") as log:
        size = os.fstat(descriptor).st_size
        # A kill or a full disk can leave half a line. End it, so that the new line stays readable.
        ends_mid_line = size > 0 and os.pread(descriptor, 1, size - 1) != b"\n"
        log.write(b"\n" * ends_mid_line + json.dumps(data).encode() + b"\n")


def _collect_inbox(agent: Agent) -> None:
    """The agent wrote these files itself, so they only ever count as `delivered` or `blocked`."""
    for file in sorted(agent.inbox.glob("unlogged-*.json")):
        if left := _UNLOGGED.read(file):
            kind = EventKind.BLOCKED if file.stem.endswith("blocked") else EventKind.DELIVERED
            task, note = left.task[:64], left.note or _NO_NOTE
            _write(agent.context, LoggedEvent(now(), kind.value, agent.name, task, note))
        with suppress(OSError):
            file.unlink()


def _locked(context: Context) -> locks.Held:
    return locks.held(context, "events", "writing the event log", 30)
