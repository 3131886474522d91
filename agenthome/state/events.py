"""The event log: one line of JSON for each change of state, in `events.jsonl` in the store.

An event is appended just after its change, so a reader who sees it can rely on the change. The price is
that a kill between the two loses the event.
"""

import json
import os
import time
from collections import deque
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from pathlib import Path

from agenthome.errors import InputError, RefusedError, without_credentials
from agenthome.results import LoggedEvent
from agenthome.state import agents, jsonfile, locks, task_store
from agenthome.state.agents import Record
from agenthome.state.context import Context
from agenthome.state.task_store import Signal
from agenthome.util import files

MAX_EVENTS = 100_000
_MAX_MESSAGE = 500


class EventKind(StrEnum):
    ADDED = "added"
    INCOMPLETE = "incomplete"
    REFRESHED = "refreshed"
    REPAIRED = "repaired"
    RESET = "reset"
    RETIRED = "retired"
    RESTORED = "restored"
    STARTED = "started"
    STOPPED = "stopped"
    ASSIGNED = "assigned"
    CANCELLED = "cancelled"
    DELIVERED = "delivered"
    VERIFIED = "verified"
    FAILED = "failed"
    SYNCED = "synced"
    LANDED = "landed"
    SECRET_SET = "secret_set"
    SECRET_REMOVED = "secret_removed"
    TRUSTED = "trusted"
    SPARES_CHANGED = "spares_changed"
    ARCHIVE_REMOVED = "archive_removed"


def append(
    context: Context,
    kind: EventKind,
    message: str,
    agent: Record | None = None,
    task: str | None = None,
) -> None:
    """The change has happened, so failing to log it is a warning and not an error."""
    try:
        with _locked(context):
            if agent:
                _collect_inbox(context, agent)
            _write(
                context,
                LoggedEvent(
                    task_store.now(), kind.value, agent.name if agent else None, task, message
                ),
            )
    except (OSError, RefusedError) as error:
        context.warn(f"the event '{kind}' was not logged: {error}", agent.name if agent else None)


def append_delivery(context: Context, record: Record, signal: Signal) -> None:
    """A sandboxed agent cannot write the log. Its event waits in its inbox for the next command."""
    if os.access(context.store, os.W_OK):
        append(context, EventKind.DELIVERED, _delivery_message(signal), record, signal.task)
    else:
        jsonfile.save(task_store.inbox(context, record) / f"unlogged-{time.time_ns()}.json", signal)


def has(context: Context, kind: EventKind, task: str) -> bool:
    lines = (files.read(log_file(context)) or b"").splitlines()
    found = (parse(line, log_file(context)) for line in lines if task.encode() in line)
    return any(event and (event.kind, event.task) == (kind, task) for event in found)


def trim(context: Context, days: float) -> None:
    """Drop the events that are older than `days`, and all but the newest `MAX_EVENTS`."""
    path = log_file(context)
    if not path.exists():
        return
    with _locked(context), path.open("rb") as log:
        newest = deque(log, maxlen=MAX_EVENTS)
        # Only the start is cut, so that a follower can find its place in what is left.
        while newest and _is_older(parse(newest[0], path), days):
            newest.popleft()
        if sum(map(len, newest)) != log.tell():
            files.write(path, b"".join(newest), 0o600)


def _is_older(event: LoggedEvent | None, days: float) -> bool:
    with suppress(ValueError, TypeError):
        if event:
            return (datetime.now(UTC) - datetime.fromisoformat(event.time)) / timedelta(
                days=1
            ) >= days
    return True


def _write(context: Context, event: LoggedEvent) -> None:
    message = without_credentials(context.masked(event.message))
    if len(message) > _MAX_MESSAGE:
        message = message[: _MAX_MESSAGE - 1] + "…"
    # The id makes each line unique, which is how a follower finds its place after a trim.
    data = {**jsonfile.with_format(replace(event, message=message)), "id": files.token()}
    descriptor = os.open(log_file(context), os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
    with open(descriptor, "ab") as log:
        size = os.fstat(descriptor).st_size
        # A kill or a full disk can leave half a line, which must not swallow the next one.
        is_torn = size > 0 and os.pread(descriptor, 1, size - 1) != b"\n"
        log.write(b"\n" * is_torn + json.dumps(data).encode() + b"\n")


def _collect_inbox(context: Context, record: Record) -> None:
    """Log what a sandboxed agent left. It wrote these files, so they can only say `delivered`."""
    for file in sorted(task_store.inbox(context, record).glob("unlogged-*.json")):
        with suppress(InputError):
            if file.is_file() and (signal := jsonfile.load(file, Signal)):
                message, task = _delivery_message(signal), signal.task[:64]
                _write(
                    context,
                    LoggedEvent(
                        task_store.now(), EventKind.DELIVERED.value, record.name, task, message
                    ),
                )
        with suppress(OSError):
            file.unlink()


def collect_inboxes(context: Context) -> None:
    waiting = {file.parents[1].name for file in context.store.glob("state/*/inbox/unlogged-*")}
    for record in agents.readable(context.store) if waiting else ():
        if record.id in waiting:
            with suppress(OSError, RefusedError), _locked(context):
                _collect_inbox(context, record)


def _delivery_message(signal: Signal) -> str:
    return signal.note or "with no note"


def parse(line: bytes, path: Path) -> LoggedEvent | None:
    try:
        return jsonfile.parse(line, LoggedEvent, path, "")
    except InputError as error:
        if error.code == "newer_format":
            raise
        return None


def _locked(context: Context) -> AbstractContextManager[None]:
    return locks.held(context, "events", "writing the event log", 30)


def log_file(context: Context) -> Path:
    return context.store / "events.jsonl"
