"""What a run knows when it decides, and the steps that it can take."""

from collections.abc import Iterator, Mapping, Sequence
from enum import Enum, auto
from typing import Literal

from agenthome.project.store.submissions import AutoMerge
from agenthome.project.task import Attempt, Task, TaskState, Usage, Wait
from agenthome.util.value import Value

REVIEWER = "reviewer"


class Limits(Value):
    workers: int = 3
    attempts: int = 3
    timeout: float = 3600
    budget: float | None = None
    submit: bool = False
    hosts: tuple[str, ...] = ()
    no_check: bool = False
    max_tokens: int | None = None
    auto_merge: bool = False

    def as_options(self) -> Iterator[str]:
        """Those of `agenthome run` that give these limits."""
        for name in ("workers", "attempts", "timeout", "budget", "max_tokens"):
            if (value := getattr(self, name)) != getattr(Limits(), name):
                yield from (f"--{name.replace('_', '-')}", f"{value:.15g}")
        yield from (word for host in self.hosts for word in ("--host", host))
        yield from ["--submit"] * self.submit + ["--auto-merge"] * self.auto_merge
        yield from ["--no-check"] * self.no_check


class Do(Enum):
    # These three only change the backlog.
    BEGIN = auto()
    MOVE_ON = auto()
    ABANDON = auto()
    # These can take long, and run in threads.
    LAUNCH = auto()
    JUDGE = auto()
    DELIVER = auto()
    RETIRE = auto()
    # These are about no attempt, and the loop times them.
    PULL = auto()
    CHECK_MAIN = auto()


class RunStep(Value):
    do: Do
    task: Task
    attempt: Attempt | None = None
    """To begin with one is to begin its review."""
    workers: int = 1
    """How many workers to begin with."""
    to: Wait = Wait.START
    """What an attempt that moves on waits for next."""
    stop_for: Literal["timeout", "budget"] | None = None
    """Why a worker is judged before it has ended."""


class AgentReading(Value):
    """What the agent of an open attempt is doing."""

    state: TaskState | None
    """None if the agent is gone or has another task, or its pull request was closed."""
    is_running: bool = False
    settled_at: float | None = None
    """When to stop waiting for an agent that has signalled to exit by itself."""
    awaits_review: bool = False
    auto_merge: AutoMerge | None = None
    """That of its pull request, if it waits for one."""
    seconds_at_work: float = 0
    """Since it was started, or since this run took it over. Time asleep does not count."""


class World(Value):
    limits: Limits
    tasks: Sequence[Task]
    seen: Mapping[str, AgentReading]
    """By agent, for each open attempt."""
    now: float
    running: Mapping[str, Do] = {}
    """By agent, the step that is under way."""
    held: Mapping[str, Do] = {}
    """By agent, the step that has failed, and is not to be tried again yet."""
    spent: Usage = Usage()
    ready_at: Mapping[str, float] = {}
    """By profile, when its runtime or a fallback can next be started, if that is not now."""
    is_main_red: bool = False
    held_by_main: frozenset[str] = frozenset()
    """The tasks that get no worker while main is red."""
    symptom: str | None = None
    """That of a failure which different tasks have shared, since any work last got through."""
    suspects: frozenset[str] = frozenset()
    """The tasks whose shared failure stopped an earlier run. Others go first, as a comparison."""

    def has_runtime(self, task: Task, attempt: Attempt | None) -> bool:
        return self.now >= self.ready_at.get(profile_of(task, attempt), 0)

    @property
    def has_money(self) -> bool:
        budget, tokens = self.limits.budget, self.limits.max_tokens
        has_dollars = budget is None or (self.spent.cost_usd or 0) < budget
        return has_dollars and (tokens is None or self.spent.tokens < tokens)

    def may_work_on(self, task: Task) -> bool:
        return self.has_money and self.symptom is None and task.id not in self.held_by_main

    def free_attempts(self) -> Iterator[tuple[Task, Attempt]]:
        """Those that can take a step. One that has ended is retired, whatever failed before."""
        for task in self.tasks:
            for attempt in task.attempts:
                failed = self.held.get(attempt.agent)
                is_held = failed is Do.RETIRE or (failed and not attempt.end)
                if not (attempt.retired or attempt.agent in self.running or is_held):
                    yield task, attempt


def profile_of(task: Task, attempt: Attempt | None) -> str:
    return REVIEWER if attempt and attempt.reviews else task.spec.profile
