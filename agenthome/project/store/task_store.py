"""Tasks on disk: a file for each, which only the lead writes, and each agent's list of its own."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime

from agenthome.errors import AgenthomeError, InputError, did_you_mean
from agenthome.git import merged_work
from agenthome.git.runner import OBJECT_ID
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
)
from agenthome.util import files
from agenthome.util.value import Value

TASK_FILE = "TASK.md"
# Two changes within one tick of a filesystem's clock leave the folder with the same time.
_COARSEST_CLOCK_SECONDS = 2


class AgentTasks(Value):
    """An agent's tasks: those that are open, and last of all the latest."""

    ids: tuple[str, ...] = ()
    copies: tuple[Task, ...] | None = None
    """Set where the agent works away from its lead, and the tasks' own files are not there."""


TASKS = Stored("tasks/{}.json", Task, "Delete it, and add or assign that task again.", format=2)
AGENT_TASKS = Stored("task.json", AgentTasks, "Delete it, and assign the task again.", format=3)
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
        return self.facts.signal_for(self.attempt)

    @property
    def state(self) -> TaskState:
        """From the store alone, unless `tasks.observe` has added the other facts."""
        return attempt_state(self.task, self.attempt, self.facts)

    @property
    def is_open(self) -> bool:
        return self.task.is_open(self.attempt)


def new_id() -> str:
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{files.random_hex(4)}"


def find(context: Context, task_id: str) -> Task | None:
    task_id = task_id.replace(".", "-")  # An imported list's `1.2` is the task `1-2`.
    return TASKS.load(context.store, task_id.lower()) if records.NAME.fullmatch(task_id) else None


def get(context: Context, task_id: str) -> Task:
    if task := find(context, task_id):
        return task
    known = (task.id for task in TaskReader(context).tasks())
    hint = did_you_mean(task_id, known, "Run `agenthome task list` to see the tasks.")
    is_name = task_id.lower() in records.names(context.store)
    if is_name and (latest := assignment(context.agent(task_id))):
        hint = f"That is an agent's name. Its task is {latest.task.id}."
    raise InputError("unknown_task", f"there is no task '{task_id}'", hint)


def backlog(context: Context) -> list[Task]:
    return TaskReader(context).backlog()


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


def replace_if_unchanged(context: Context, old: Task, new: Task) -> bool:
    return update(context, old.id, lambda latest: new if latest == old else latest) is new


def end(context: Context, task_id: str, agent: str, how: End) -> Task:
    return update(context, task_id, lambda task: task.with_end(agent, how))


def update_attempt(context: Context, task: Task, agent: str, /, **changes: object) -> None:
    """Change these fields of an agent's attempt."""
    update(context, task.id, lambda latest: latest.with_attempt(agent, **changes))


def note_flaky(context: Context, task: Task, agent: str, checks: Iterable[str]) -> None:
    def change(latest: Task) -> Task:
        flaky = dict.fromkeys([*latest.attempt_by(agent).flaky, *checks])
        return latest.with_attempt(agent, flaky=tuple(flaky))

    update(context, task.id, change)


def agent_of(context: Context, attempt: Attempt) -> Agent | None:
    """None if the attempt's agent has retired, even if another has taken its name."""
    agent = context.find_agent(attempt.agent)
    return agent if agent and attempt.agent_id in (None, agent.id) else None


def target_of(context: Context, attempt: Attempt) -> str:
    """The branch that an attempt's work is for, as far as that is known."""
    agent = agent_of(context, attempt)
    return agent.target_branch if agent else context.main_branch


def attempts_under_way(context: Context, task: Task) -> list[Attempt]:
    """Those that have not ended, and those of restored workers."""
    return [a for a in task.attempts if task.is_open(a) and (not a.end or agent_of(context, a))]


def tasks_of(agent: Agent) -> list[Task]:
    """An id is listed before its task has the agent's attempt, so a kill may leave one too many."""
    listed = _listed(agent)
    if listed.copies is not None:
        return list(listed.copies)
    tasks = filter(None, (find(agent.context, task_id) for task_id in listed.ids))
    return [task for task in tasks if any(a.agent_id == agent.id for a in task.attempts)]


def has_only_copies(agent: Agent) -> bool:
    return _listed(agent).copies is not None


def _listed(agent: Agent) -> AgentTasks:
    return AGENT_TASKS.load(agent.state_folder) or AgentTasks()


def make_latest(agent: Agent, task_id: str) -> None:
    """Make a task the agent's latest, from the moment that it has the agent's attempt."""
    tasks = [task for task in tasks_of(agent) if task.id != task_id]
    kept = [t.id for t in tasks if t is tasks[-1] or t.is_open(t.attempt_by(agent.name))]
    AGENT_TASKS.save(agent.state_folder, AgentTasks((*kept, task_id)))


def assignment(agent: Agent) -> Assignment | None:
    """The agent's latest task, open or not. If that was cancelled, the one before it counts."""
    tasks = tasks_of(agent)
    if not tasks:
        return None
    *before, task = tasks
    attempt = task.attempt_by(agent.name)
    earlier = [other for other in before if _is_on_branch(other, attempt)]
    if earlier and attempt.has_ended("cancelled"):
        task = earlier.pop()
        attempt = task.attempt_by(agent.name)
    assert attempt.baseline
    facts = stored_facts(agent.context, attempt, is_live=True)
    return Assignment(task, attempt, attempt.baseline, facts, tuple(earlier))


def stored_facts(context: Context, attempt: Attempt, *, is_live: bool) -> Facts:
    """The signals for an attempt. Its agent's inbox outlives the agent."""
    inbox = context.store / "state" / str(attempt.agent_id) / "inbox"
    key = attempt.baseline.key if attempt.baseline else None
    done, block = (s if s and s.key == key else None for s in (DONE.load(inbox), BLOCK.load(inbox)))
    return Facts(done, block, is_live)


def open_assignment(agent: Agent) -> Assignment | None:
    latest = assignment(agent)
    return latest if latest and latest.is_open else None


def workable_assignment(agent: Agent) -> Assignment | None:
    latest = open_assignment(agent)
    return latest if latest and latest.state.is_workable else None


def needs_agent(agent: Agent) -> bool:
    latest = open_assignment(agent)
    return latest is not None and latest.state.needs_agent


def _is_on_branch(task: Task, latest: Attempt) -> bool:
    """After a submit, the branch starts again from main, and leaves that work behind."""
    attempt = task.attempt_by(latest.agent)
    return task.is_open(attempt) and attempt.submission in (None, latest.submission)


def save_signal(agent: Agent, signal: Signal) -> None:
    unblock(agent)
    DONE.save(agent.inbox, signal)


def unblock(agent: Agent, if_before: str | None = None) -> None:
    """With `if_before`, a block from that time on stays."""
    block = BLOCK.load(agent.inbox)
    if block and (if_before is None or block.time < if_before):
        BLOCK.delete(agent.inbox)


class TaskReader:
    """Reads all tasks again and again, but opens only the files that have changed."""

    def __init__(self, context: Context) -> None:
        self._folder = TASKS.path(context.store).parent
        self._files: dict[str, tuple[object, Task]] = {}
        self._read_at, self._folder_time = 0.0, 0.0

    def has_changed(self) -> bool:
        folder_time = self._folder.stat().st_mtime if self._folder.is_dir() else 0.0
        is_recent = self._read_at < folder_time + _COARSEST_CLOCK_SECONDS
        return is_recent or folder_time != self._folder_time

    def tasks(self) -> list[Task]:
        """The backlog in its order, then the tasks that were assigned by hand, oldest first."""
        if self._folder.is_dir() and self.has_changed():
            began = time.time(), self._folder.stat().st_mtime
            self._files = dict(self._read_files())
            self._read_at, self._folder_time = began  # After an error, all are read again.
        return sorted((task for _, task in self._files.values()), key=_position)

    def backlog(self) -> list[Task]:
        return [task for task in self.tasks() if task.in_backlog]

    def _read_files(self) -> Iterator[tuple[str, tuple[object, Task]]]:
        for file in (f for f in os.scandir(self._folder) if f.name.endswith(".json")):
            with suppress(FileNotFoundError):  # `gc` has just removed it.
                version = (file.stat().st_ino, file.stat().st_mtime_ns)
                known = self._files.get(file.name)
                if known and known[0] == version:
                    yield file.name, known
                elif task := TASKS.read(self._folder / file.name):
                    yield file.name, (version, task)


def _position(task: Task) -> tuple[str, int]:
    return ("", task.order) if task.order is not None else (task.attempts[0].started, 0)


def is_on_main(context: Context, attempt: Attempt) -> bool:
    """Verified work may have been merged by hand, or by a land that was then killed.

    Main must have any later delivery too, since that still has to pass the task's checks.
    """
    passed, latest = attempt.last_pass, attempt.verdict
    if not (passed and latest and passed.commit):
        return False
    if passed.is_submitted:  # What became of that is for `pull` to say.
        return False
    signal = stored_facts(context, attempt, is_live=True).signal
    commits = set(filter(None, (passed.commit, latest.commit, signal.commit if signal else None)))
    if not all(map(OBJECT_ID.fullmatch, commits)):  # A host may have named them.
        return False
    with suppress(AgenthomeError):  # A commit may have been amended, and pruned.
        main = context.tip_of(target_of(context, attempt))
        has_moved = attempt.baseline is None or attempt.baseline.revision != main
        return has_moved and all(merged_work.is_merged(context.repo, c, main) for c in commits)
    return False
