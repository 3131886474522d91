"""An agent's current task, and its signal that it has finished."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from agenthome.errors import InputError
from agenthome.state import jsonfile
from agenthome.state.agents import Record
from agenthome.state.context import Site

BRIEF = "TASK.md"
OPEN = ("assigned", "failed")


@dataclass(frozen=True)
class Task:
    id: str
    goal: str
    assigned: str
    outputs: dict[str, str]
    """Each output's digest when the task was assigned."""
    checks: tuple[str, ...]
    repo: Path | None
    branch: str | None
    revision: str | None
    status: str = "assigned"
    """`assigned`, the verdict `verified` or `failed`, or at the end `landed` or `cancelled`."""
    judged: str | None = None
    """A digest of all that the verdict rests on."""
    judged_signal: str | None = None
    """The time of the signal that the verdict answers."""


@dataclass(frozen=True)
class Signal:
    task: str
    time: str
    commit: str | None
    note: str


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def current(site: Site, record: Record) -> Task | None:
    return jsonfile.load(_path(site, record), Task, "Delete it, and assign the task again.")


def save(site: Site, record: Record, task: Task) -> Task:
    jsonfile.save(_path(site, record), task)
    return task


def signal(site: Site, record: Record, task: Task) -> Signal | None:
    with suppress(InputError):  # The agent writes this file; a damaged one is no signal.
        found = jsonfile.load(signal_path(site, record), Signal)
        return found if found and found.task == task.id else None
    return None


def signal_path(site: Site, record: Record) -> Path:
    """In a folder of its own: the only one in the store that a sandboxed agent can write."""
    return site.state(record) / "inbox/signal.json"


def is_waiting(site: Site, record: Record) -> bool:
    """Whether the agent has a task that it has yet to deliver, or must deliver again."""
    task = current(site, record)
    if task is None or task.status not in OPEN:
        return False
    found = signal(site, record, task)
    return found is None or (task.status == "failed" and found.time == task.judged_signal)


def _path(site: Site, record: Record) -> Path:
    return site.state(record) / "task.json"
