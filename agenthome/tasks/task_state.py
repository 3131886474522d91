"""Where a task stands, and waiting for it."""

import hashlib
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from agenthome.errors import InputError
from agenthome.git.status import Status
from agenthome.sessions import window
from agenthome.state import agent_changes, agents, task_store
from agenthome.state.agents import Record
from agenthome.state.context import Site
from agenthome.state.task_store import Signal, Task
from agenthome.tasks import outputs

STOPPED = "stopped, not delivered"
_CLOSED = ("landed", "cancelled")


@dataclass(frozen=True)
class Waited:
    ok: bool
    delivered: tuple[str, ...]
    stopped: tuple[str, ...]
    """Launched, but gone without delivering."""
    pending: tuple[str, ...]


@dataclass(frozen=True)
class Evidence:
    """Digests of all that a verdict rests on. When that changes, the verdict is stale."""

    everything: str
    without_untracked: str
    """What a task's checks must leave as it is."""


def require_task(site: Site, record: Record) -> Task:
    task = task_store.current(site, record)
    if task is None or task.status == "cancelled":
        hint = f"A lead gives it one with `agenthome task assign {record.name}`."
        raise InputError("no_task", f"{record.name} has no task", hint)
    return task


def live_task(site: Site, record: Record) -> Task | None:
    """The agent's task, unless that has landed or was cancelled."""
    task = task_store.current(site, record)
    return task if task and task.status not in _CLOSED else None


def look(site: Site, record: Record) -> Status | None:
    return agent_changes.own(site, record) if record.slot else None


def observe(record: Record, task: Task, seen: Status | None) -> Evidence:
    facts: list[object] = [outputs.digest(record, output) for output in task.outputs]
    if seen is None:
        return Evidence(_digest(facts), _digest(facts))
    facts += [seen.head, seen.branch]
    loose = [(p, agent_changes.signature(record.worktree / p)) for p in sorted(seen.uncommitted)]
    tracked = [fact for fact in loose if fact[0] in seen.staged or fact[0] in seen.edited]
    return Evidence(_digest([*facts, *loose]), _digest([*facts, *tracked]))


def _digest(facts: list[object]) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()


def record_verdict(
    site: Site, record: Record, task: Task, signal: Signal | None, evidence: Evidence, ok: bool
) -> None:
    """`evidence` is what was judged. Looking again here would vouch for whatever came since."""
    verdict = replace(
        task,
        status="verified" if ok else "failed",
        judged=evidence.everything,
        judged_signal=signal.time if signal else None,
    )
    task_store.save(site, record, verdict)


def state(site: Site, record: Record, seen: Status | None = None) -> str | None:
    """`seen` is the worktree as the caller saw it. Without that, it is looked at now."""
    task = task_store.current(site, record)
    if task is None or task.status in _CLOSED:
        return "landed" if task and task.status == "landed" else None
    signal = task_store.signal(site, record, task)
    if signal is None:
        return STOPPED if window.has_exited(site, record) else "assigned"
    if task.status == "assigned" or signal.time != task.judged_signal:
        return "delivered"
    now = observe(record, task, seen or look(site, record))
    return task.status if task.judged == now.everything else "stale"


def is_open(site: Site, record: Record, seen: Status | None = None) -> bool:
    return state(site, record, seen) not in (None, "verified", "landed")


def wait(who: Sequence[tuple[Site, str]], *, any_one: bool, timeout: float | None) -> Waited:
    if not who:
        raise InputError("usage", "no agent was named", "Name those to wait for.")
    if not (timeout is None or timeout >= 0):
        raise InputError("usage", f"{timeout} is not a timeout", "Give 0 seconds or more.")
    started = time.monotonic()
    while True:
        standing = {name: _standing(site, name) for site, name in who}
        delivered, stopped, pending = (
            tuple(name for name in standing if standing[name] == word)
            for word in ("delivered", "stopped", "pending")
        )
        ok = bool(delivered) if any_one else not stopped and not pending
        is_hopeless = not pending if any_one else bool(stopped)
        if ok or is_hopeless or (timeout is not None and time.monotonic() - started >= timeout):
            return Waited(ok, delivered, stopped, pending)
        time.sleep(0.2)


def _standing(site: Site, name: str) -> str:
    record = agents.get(site.store, name)
    task = require_task(site, record)
    has_exited = window.has_exited(site, record)  # First, since it may signal and then exit.
    if task.status == "landed" or not task_store.is_waiting(site, record):
        return "delivered"
    return "stopped" if has_exited else "pending"
