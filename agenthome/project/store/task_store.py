"""Tasks on disk: a file for each, which only the lead writes, and each agent's list of its own."""

import os
import time
from collections.abc import Callable, Iterable
from datetime import UTC, datetime

from agenthome.errors import InputError, did_you_mean
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store import locks, records
from agenthome.project.store.stored import Stored
from agenthome.project.task import (
    Attempt,
    Baseline,
    End,
    Facts,
    Signal,
    Task,
    TaskSpec,
    TaskState,
    attempt_state,
    is_open,
)
from agenthome.util import files
from agenthome.util.value import Value

TASK_FILE = "TASK.md"
# Two changes within one tick of a filesystem's clock leave the folder with the same time.
_COARSEST_CLOCK_SECONDS = 2


class Held(Value):
    """An agent's tasks: those that have not ended, and last of all the latest."""

    ids: tuple[str, ...] = ()
    copies: tuple[Task, ...] | None = None
    """Set where the agent works away from its lead, and the tasks' own files are not there."""


TASKS = Stored("tasks/{}.json", Task, "Delete it, and add or assign that task again.", format=2)
HELD = Stored("task.json", Held, "Delete it, and assign the task again.", format=3)
# The agent writes these two, in its inbox.
DONE, BLOCK = Stored("signal.json", Signal, None), Stored("block.json", Signal, None)


class Assignment(Value):
    """An agent's current task, and its attempt at that."""

    task: Task
    attempt: Attempt
    baseline: Baseline
    facts: Facts
    earlier: tuple[Task, ...] = ()
    """The agent's other tasks whose work is on its branch. They land together with this one."""

    @property
    def spec(self) -> TaskSpec:
        return TaskSpec(self.attempt.review_goal) if self.attempt.reviews else self.task.spec

    @property
    def checks(self) -> tuple[str, ...]:
        specs = (self.spec, *(task.spec for task in self.earlier))
        return tuple(dict.fromkeys(check for spec in specs for check in spec.checks))

    @property
    def signal(self) -> Signal | None:
        verdict = self.attempt.verdict
        return self.facts.signal or (verdict.signal if verdict else None)

    @property
    def state(self) -> TaskState:
        """Never STOPPED or STALE, unless `tasks.observe` has added those facts."""
        return attempt_state(self.task, self.attempt, self.facts)

    @property
    def is_open(self) -> bool:
        return is_open(self.task, self.attempt, self.facts)


def new_id() -> str:
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{files.random_hex(4)}"


def find(context: Context, task_id: str) -> Task | None:
    return TASKS.load(context.store, task_id.lower()) if records.NAME.fullmatch(task_id) else None


def get(context: Context, task_id: str) -> Task:
    if task := find(context, task_id):
        return task
    known = (task.id for task in Reader(context).tasks())
    hint = did_you_mean(task_id, known, "Run `agenthome task list` to see the tasks.")
    raise InputError("unknown_task", f"there is no task '{task_id}'", hint)


def backlog(context: Context) -> list[Task]:
    return Reader(context).backlog()


def locked(context: Context) -> locks.Held:
    return locks.held(context, "backlog", "changing a task", context.settings.lock_timeout)


def save(context: Context, task: Task) -> None:
    """The caller holds the lock, unless the task is new."""
    TASKS.save(context.store, task, task.id.lower())


def update(context: Context, task_id: str, change: Callable[[Task], Task]) -> Task:
    with locked(context):
        old = get(context, task_id)
        if (new := change(old)) != old:
            save(context, new)
    return new


def end(context: Context, task_id: str, agent: str, how: End) -> Task:
    return update(context, task_id, lambda task: task.with_end(agent, how))


def held(agent: Agent) -> list[Task]:
    """An id is listed before its task has the agent's attempt, so a kill may leave one too many."""
    listed = HELD.load(agent.state_folder) or Held()
    if listed.copies is not None:
        return list(listed.copies)
    tasks = filter(None, (find(agent.context, task_id) for task_id in listed.ids))
    return [task for task in tasks if any(a.agent_id == agent.id for a in task.attempts)]


def has_only_copies(agent: Agent) -> bool:
    return (HELD.load(agent.state_folder) or Held()).copies is not None


def hold(agent: Agent, task_id: str) -> None:
    """Make a task the agent's latest, from the moment that it has the agent's attempt."""
    tasks = [task for task in held(agent) if task.id != task_id]
    kept = [t.id for t in tasks if t is tasks[-1] or not t.attempt_by(agent.name).end]
    HELD.save(agent.state_folder, Held((*kept, task_id)))


def assignment(agent: Agent) -> Assignment | None:
    """The agent's latest task, open or not. If that was cancelled, the one before it counts."""
    tasks = held(agent)
    if not tasks:
        return None
    *before, task = tasks
    earlier = list(_on_branch(before, agent.name, task.attempt_by(agent.name).submission))
    if earlier and task.attempt_by(agent.name).has_ended("cancelled"):
        task = earlier.pop()
    attempt = task.attempt_by(agent.name)
    assert attempt.baseline
    signals = (DONE.load(agent.inbox), BLOCK.load(agent.inbox))
    done, block = (s if s and s.key == attempt.baseline.key else None for s in signals)
    return Assignment(task, attempt, attempt.baseline, Facts(done, block), tuple(earlier))


def open_assignment(agent: Agent) -> Assignment | None:
    latest = assignment(agent)
    return latest if latest and latest.is_open else None


def workable_assignment(agent: Agent) -> Assignment | None:
    latest = open_assignment(agent)
    return latest if latest and latest.state.is_workable else None


def needs_agent(agent: Agent) -> bool:
    latest = open_assignment(agent)
    return latest is not None and latest.state.needs_agent


def _on_branch(tasks: Iterable[Task], agent: str, submission: str | None) -> Iterable[Task]:
    """After a submit, the branch starts again from main, and leaves that work behind."""
    for task in tasks:
        attempt = task.attempt_by(agent)
        if not attempt.end and attempt.submission in (None, submission):
            yield task


def save_signal(agent: Agent, signal: Signal) -> None:
    unblock(agent)
    DONE.save(agent.inbox, signal)


def unblock(agent: Agent, if_before: str | None = None) -> None:
    """With `if_before`, a block from that time on stays."""
    block = BLOCK.load(agent.inbox)
    if block and (if_before is None or block.time < if_before):
        BLOCK.delete(agent.inbox)


class Reader:
    """Reads all tasks again and again, but opens only the files that have changed."""

    def __init__(self, context: Context) -> None:
        self._folder = TASKS.path(context.store).parent
        self._files: dict[str, tuple[tuple[int, int], Task]] = {}
        self._read_at, self._folder_time = 0.0, 0.0

    def has_changed(self) -> bool:
        folder_time = self._folder.stat().st_mtime if self._folder.is_dir() else 0.0
        is_recent = self._read_at < folder_time + _COARSEST_CLOCK_SECONDS
        return is_recent or folder_time != self._folder_time

    def tasks(self) -> list[Task]:
        """The backlog in its order, then the tasks that were assigned by hand, oldest first."""
        if self._folder.is_dir() and self.has_changed():
            self._read_at, self._folder_time = time.time(), self._folder.stat().st_mtime
            known, self._files = self._files, {}
            for file in (f for f in os.scandir(self._folder) if f.name.endswith(".json")):
                version = (file.stat().st_ino, file.stat().st_mtime_ns)
                if file.name in known and known[file.name][0] == version:
                    self._files[file.name] = known[file.name]
                elif task := TASKS.read(self._folder / file.name):
                    self._files[file.name] = (version, task)
        return sorted((task for _, task in self._files.values()), key=_position)

    def backlog(self) -> list[Task]:
        return [task for task in self.tasks() if task.order is not None]


def _position(task: Task) -> tuple[str, int]:
    return ("", task.order) if task.order is not None else (task.attempts[0].started, 0)
