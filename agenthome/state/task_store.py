"""Tasks, stored by id, and an agent's signals that it has finished one or is stuck."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import ClassVar

from agenthome.errors import InputError
from agenthome.results.tasks import Task
from agenthome.state import jsonfile
from agenthome.state.agent import Agent
from agenthome.state.context import Context
from agenthome.util import files

TASK_FILE = "TASK.md"

_DONE, _BLOCK = "signal.json", "block.json"


class TaskState(StrEnum):
    ASSIGNED = "assigned"
    STOPPED = "stopped, not delivered"
    BLOCKED = "blocked"
    DELIVERED = "delivered"
    FAILED = "failed"
    STALE = "stale"
    """The work has changed since it was verified or failed."""
    VERIFIED = "verified"
    SUBMITTED = "submitted"
    LANDED = "landed"
    CANCELLED = "cancelled"

    @property
    def needs_agent(self) -> bool:
        """Whether the agent has yet to deliver, or must deliver again."""
        return self in (TaskState.ASSIGNED, TaskState.STOPPED, TaskState.BLOCKED, TaskState.FAILED)

    @property
    def is_workable(self) -> bool:
        """Whether to prompt the agent. One that is blocked would only block again."""
        return self.needs_agent and self is not TaskState.BLOCKED

    @property
    def is_closed(self) -> bool:
        return self in (TaskState.LANDED, TaskState.CANCELLED)

    @property
    def is_unverified(self) -> bool:
        """Such a task blocks the assignment of a new one, and is verified before landing."""
        return not self.is_closed and self not in (TaskState.VERIFIED, TaskState.SUBMITTED)


@dataclass(frozen=True)
class Signal:
    """What `task done` and `task block` record."""

    task: str
    time: str
    commit: str | None
    note: str


@dataclass(frozen=True)
class Assignment:
    """An agent's latest task, with its signals for it."""

    task: Task
    signal: Signal | None
    block: Signal | None = None

    @property
    def state(self) -> TaskState:
        """From stored data alone. `task_state.current_state` also detects STOPPED and STALE."""
        stored = TaskState(self.task.status)
        if stored.is_closed:
            return stored
        if self.block:
            return TaskState.BLOCKED
        if self.signal is None:
            return TaskState.ASSIGNED
        is_judged = stored is not TaskState.ASSIGNED and self.signal.time == self.task.judged_signal
        return stored if is_judged else TaskState.DELIVERED


@dataclass(frozen=True)
class _Link:
    """Links an agent to its latest task. In format 1, this file held the whole task."""

    FORMAT: ClassVar[int] = 2
    id: str
    format: int = FORMAT


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def new_id() -> str:
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{files.random_hex(4)}"


def assignment(agent: Agent) -> Assignment | None:
    link_file = _link_file(agent)
    repair = f"Delete {link_file}, and assign the task again."
    link = jsonfile.load(link_file, _Link, repair)
    if link is None:
        return None
    path = link_file if link.format == 1 else task_file(agent.context, link.id)
    try:
        task = jsonfile.load(path, Task, repair)
    except InputError:
        if jsonfile.load(link_file, _Link, repair) != link:  # It was migrated during the read.
            return assignment(agent)
        raise
    if task is None or task.status not in tuple(TaskState):
        raise InputError("damaged_record", f"{path} is missing or damaged", repair)
    signal, block = (_signal(agent.inbox / name, task.id) for name in (_DONE, _BLOCK))
    return Assignment(task, signal, block)


def needs_agent(agent: Agent) -> bool:
    latest = assignment(agent)
    return latest is not None and latest.state.needs_agent


def save(agent: Agent, task: Task) -> Task:
    """Store a task as this agent's latest."""
    task = replace(task, agent=agent.name, agent_id=agent.id)
    jsonfile.save(task_file(agent.context, task.id), task)
    jsonfile.save(_link_file(agent), _Link(task.id))
    return task


def save_assignment(agent: Agent, assignment: Assignment) -> None:
    """Store a task and its signals, as they are on another machine."""
    for name, signal in ((_DONE, assignment.signal), (_BLOCK, assignment.block)):
        if signal:
            jsonfile.save(agent.inbox / name, signal)
        else:
            (agent.inbox / name).unlink(missing_ok=True)
    save(agent, assignment.task)


def load(context: Context, task_id: str) -> Task | None:
    return jsonfile.load(task_file(context, task_id), Task, "Delete it, then try again.")


def set_state(context: Context, task: Task, state: TaskState) -> None:
    """Change a task's state, without making it its agent's latest."""
    jsonfile.save(task_file(context, task.id), replace(task, status=state.value))


def task_file(context: Context, task_id: str) -> Path:
    return context.store / "tasks" / f"{task_id}.json"


def save_signal(agent: Agent, signal: Signal) -> None:
    unblock(agent)
    jsonfile.save(agent.inbox / _DONE, signal)


def save_block(agent: Agent, block: Signal) -> None:
    jsonfile.save(agent.inbox / _BLOCK, block)


def unblock(agent: Agent, if_before: str | None = None) -> None:
    """With `if_before`, a block from that time on stays."""
    path = agent.inbox / _BLOCK
    block = _signal(path)
    if block and (if_before is None or block.time < if_before):
        path.unlink(missing_ok=True)


def _signal(path: Path, task_id: str | None = None) -> Signal | None:
    with suppress(InputError):  # The agent writes this file, so ignore it if it is damaged.
        signal = jsonfile.load(path, Signal) if path.is_file() else None
        return signal if signal and task_id in (None, signal.task) else None
    return None


def _link_file(agent: Agent) -> Path:
    return agent.state_folder / "task.json"
