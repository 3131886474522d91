"""`Task`: what is to be done, the attempts at it, and the state that follows from them.

Nothing here touches the disk, and no state is ever stored.
"""

from collections.abc import Collection, Mapping
from enum import StrEnum
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import field

from agenthome.results import Evidence
from agenthome.results.pull_request import PullRequest
from agenthome.util.value import Value


class TaskState(StrEnum):
    """Of the attempts in a race, the one whose state comes first here speaks for the task."""

    LANDED = "landed"
    CLOSED = "closed"
    """A person has marked it as done."""
    SUBMITTED = "submitted"
    VERIFIED = "verified"
    DELIVERED = "delivered"
    STALE = "stale"
    """The work has changed since it was verified or failed."""
    ASSIGNED = "assigned"
    FAILED = "failed"
    STOPPED = "stopped, not delivered"
    QUEUED = "queued"
    BLOCKED = "blocked"
    CANCELLED = "cancelled"
    ABANDONED = "abandoned"
    DROPPED = "dropped"

    @property
    def is_workable(self) -> bool:
        """Whether to prompt the agent. One that is blocked would only block again."""
        return self in (TaskState.QUEUED, TaskState.ASSIGNED, TaskState.STOPPED, TaskState.FAILED)

    @property
    def needs_agent(self) -> bool:
        """Whether the agent has yet to deliver, or must deliver again."""
        return self.is_workable or self is TaskState.BLOCKED

    @property
    def is_unverified(self) -> bool:
        """Such a task blocks the assignment of a new one, and is verified before landing."""
        return self.needs_agent or self in (TaskState.DELIVERED, TaskState.STALE)


class Wait(StrEnum):
    """What a run waits for, before it takes the next step for an attempt."""

    START = "start"
    WORK = "work"
    PROVIDER = "provider"
    """The model's provider is down, or has asked us to slow down."""
    ACCOUNT = "account"
    """Its runtime is at a usage limit, signed out, or out of credit."""
    RESUME = "resume"
    """Its worker is to go on: the work came back to it, or the budget stopped it."""
    LANDING = "landing"
    MAIN = "main"
    """Its work is verified, and main fails `land.check` by itself."""
    ANSWER = "answer"
    MERGE = "merge"
    PLACE = "place"
    """It had an answer, or its pull request came back, and all the workers' places are taken."""


class Issue(Value):
    """An issue on the project's forge."""

    number: int
    url: str


class TaskSpec(Value):
    """A task as its lead wrote it."""

    goal: str
    after: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    checks: tuple[str, ...] = ()
    allow: tuple[str, ...] | None = None
    profile: str = "developer"
    race: int = 1
    model: str | None = None
    issue: Issue | None = None
    """The issue that it came from, which its work closes."""


class Baseline(Value):
    """How things stood when an agent was given a task."""

    key: str
    """Signals and reminders name this, so that none counts for another attempt."""
    time: str
    outputs: dict[str, str]
    """Each output's digest."""
    revision: str | None


class Signal(Value):
    """What `task done` and `task block` record."""

    key: str = field(name="task")
    time: str
    commit: str | None
    note: str


class Size(NamedTuple):
    files: int
    added: int
    removed: int


class Verdict(Value):
    signal: Signal | None
    work_digest: str = field(name="evidence")
    """A digest of the outputs and the worktree. When that changes, the verdict is stale."""
    report: Path | None
    failure: str | None = None
    commit: str | None = None
    """None if the work changes no file of the repo."""
    is_rejection: bool = False
    """Whether it is a reviewer's, which an approval takes back."""
    is_submitted: bool = False
    size: Size | None = None
    """That of the change, if it has passed."""


class End(Value):
    how: Literal["landed", "done", "cancelled", "reverted", "failed", "called_off"]
    """`done` is for work with nothing to land. Only a run ends one in the last two ways."""
    time: str
    reason: str | None = None
    report: Path | None = None
    commit: str | None = None
    """Main, once it had the work."""
    evidence: Evidence | None = None
    """None if the work reached main with no land or pull request of ours."""


class Usage(Value):
    """What a runtime reports that it has used."""

    tokens: int = 0
    cost_usd: float | None = None


class Failure(Value):
    """One try that failed in a run."""

    time: str
    reason: str
    report: Path | None = None
    symptom: str | None = None
    """Equal for failures that may have one cause, outside their tasks."""
    is_excused: bool = False
    """Whether it turned out to be no fault of the work, and so uses no attempt."""


class Attempt(Value):
    """One agent's work on a task, or its review of another's work."""

    number: int
    agent: str
    started: str
    agent_id: str | None = None
    baseline: Baseline | None = None
    """None until the agent has the task. A run records an attempt before it makes the agent."""
    verdicts: tuple[Verdict, ...] = ()
    submission: str | None = None
    pull_request: PullRequest | None = None
    end: End | None = None
    reviews: str | None = None
    """For a reviewer, the worker whose commit it reviews."""
    review_goal: str = ""

    # A run's own notes.
    waits_for: Wait | None = None
    reason: str | None = None
    is_held_up: bool = False
    """Whether its last step failed through no fault of the agent's."""
    launched: float = 0
    """When its runtime was last started, in seconds since 1970."""
    paused_until: float = 0
    outages: int = 0
    fixes: int = 0
    """How often its work has failed and come back. Each time uses one of the task's attempts."""
    failures: tuple[Failure, ...] = ()
    judged_signal: str | None = None
    """The time of the signal on which its work last came back. That one counts no more."""
    to_tell: Literal["failure", "conflict", "reminder"] | None = None
    """What its worker must hear before it goes on."""
    stopped_for: Literal["timeout", "budget"] | None = None
    was_reminded: bool = False
    was_finished_by_run: bool = False
    """Whether the run had to commit or signal for its worker."""
    found_nothing_to_do: bool = False
    conflicts: int = 0
    """How often its work has come back for a conflict."""
    merging: str | None = None
    """The commit of main that it was last given to merge."""
    verified: str = ""
    """When its work last passed verification."""
    changed: tuple[str, ...] = ()
    """Some of the paths that this work changed."""
    flaky: tuple[str, ...] = ()
    """The checks that failed on its work, and then passed."""
    log: Path | None = None
    reports: Path | None = None
    """The folder with a copy of the reports that the agent wrote."""
    used: Usage | None = None
    denied: tuple[str, ...] = ()
    """The tool calls that it was refused, as far as the run has reported them."""
    retired: bool = False
    host: str | None = None

    @property
    def verdict(self) -> Verdict | None:
        return self.verdicts[-1] if self.verdicts else None

    @property
    def last_pass(self) -> Verdict | None:
        return next((verdict for verdict in reversed(self.verdicts) if not verdict.failure), None)

    @property
    def has_place(self) -> bool:
        """Whether it counts among a run's workers, and keeps other tasks off its paths."""
        set_aside = (Wait.ANSWER, Wait.MERGE, Wait.PLACE, Wait.ACCOUNT, Wait.MAIN)
        return not (self.retired or self.waits_for in set_aside)

    @property
    def latest_number(self) -> int:
        """The number of the try that it is on."""
        return self.number + self.fixes

    @property
    def has_succeeded(self) -> bool:
        return self.has_ended("landed", "done")

    def has_ended(self, *how: str) -> bool:
        return self.end is not None and self.end.how in how

    def without_rejections(self) -> "Attempt":
        verdicts = self.verdicts
        while verdicts and verdicts[-1].is_rejection:
            verdicts = verdicts[:-1]
        return self.replace(verdicts=verdicts)


class Task(Value):
    """A new field of this or of its parts needs only a default, and no new format."""

    id: str
    spec: TaskSpec
    attempts: tuple[Attempt, ...] = ()
    order: int | None = None
    """Its place in the backlog. None for a task that was assigned by hand."""
    given_up: Literal["abandoned", "dropped", "closed"] | None = None
    """Why no more work is done on it, though no attempt has finished it."""
    counted_from: int = 1
    """`task retry` moves this past the attempts so far."""
    lands_on: str | None = None
    """The branch that its workers start from, if it was reverted on another than main."""

    def __post_init__(self) -> None:
        if not (self.in_backlog or self.attempts):
            raise ValueError("a task that was assigned by hand has an attempt")

    @property
    def in_backlog(self) -> bool:
        return self.order is not None

    @property
    def winner(self) -> Attempt | None:
        """The attempt that finished the task."""
        return next((a for a in self.attempts if a.has_succeeded and not a.reviews), None)

    @property
    def is_done(self) -> bool:
        """Whether the tasks that come after it can start."""
        return self.winner is not None or self.given_up == "closed"

    @property
    def is_to_do(self) -> bool:
        return not (self.given_up or self.winner)

    @property
    def open_attempts(self) -> list[Attempt]:
        """Those that a run looks after. A restored worker's is not one of them."""
        return [attempt for attempt in self.attempts if not attempt.end]

    @property
    def next_number(self) -> int:
        return max((attempt.latest_number for attempt in self.attempts), default=0) + 1

    def tries(self, since: int = 1) -> int:
        """A race is one try."""
        counted = [a for a in self.attempts if a.number >= since and not a.reviews]
        numbers = {n for a in counted for n in range(a.number, a.latest_number + 1)}
        excused = {a.number + n for a in counted for n, f in enumerate(a.failures) if f.is_excused}
        return len(numbers - excused)

    def attempt_by(self, agent: str) -> Attempt:
        return next(attempt for attempt in reversed(self.attempts) if attempt.agent == agent)

    def rivals_of(self, agent: str) -> list[Attempt]:
        """The other workers that are still in the race."""
        return [a for a in self.open_attempts if a.agent != agent and not a.reviews]

    def is_open(self, attempt: Attempt, *, is_live: bool = True) -> bool:
        """A worker that a run gave up and retired has its task again if someone restores it."""
        if attempt.has_ended("failed", "called_off"):
            return attempt.retired and is_live and not self.is_done
        return attempt.end is None

    def waiting_for(self, *waits: Wait) -> Attempt | None:
        return next((a for a in self.attempts if a.waits_for in waits and not a.reviews), None)

    def with_attempt(self, agent: str, /, **changes: object) -> "Task":
        old = self.attempt_by(agent)
        attempts = (old.replace(**changes) if other is old else other for other in self.attempts)
        return self.replace(attempts=tuple(attempts))

    def with_end(self, agent: str, end: End) -> "Task":
        """End an attempt, and call off those that this leaves with nothing to do."""
        if self.attempt_by(agent).has_succeeded and end.how != "landed":
            return self  # A land has overtaken the caller.
        task = self.with_attempt(agent, end=end, waits_for=None, reason=None, is_held_up=False)
        if task.winner:
            return task.with_rest_called_off(f"{task.winner.agent} has finished it", end.time)
        for reviewer in task.open_attempts:
            if reviewer.reviews == agent:
                called_off = End("called_off", end.time, "there is nothing left to review")
                task = task.with_end(reviewer.agent, called_off)
        return task

    def with_rest_called_off(self, reason: str, time: str, keep: Collection[str] = ()) -> "Task":
        task, end = self, End("called_off", time, reason)
        for attempt in self.open_attempts:
            if attempt.agent not in keep:
                task = task.with_attempt(attempt.agent, end=end, waits_for=None)
        return task


class Facts(Value):
    """What is known of an attempt from outside its task's file."""

    signal: Signal | None = None
    block: Signal | None = None
    is_live: bool = False
    """Whether its agent is on the team."""
    has_exited: bool = False
    is_stale: bool = False
    is_on_main: bool = False
    """Whether its verified work is there, though no land has recorded that."""

    def signal_for(self, attempt: Attempt) -> Signal | None:
        """The inbox has only the agent's latest signal. A verdict keeps the one it judged."""
        signal = self.signal or (attempt.verdict.signal if attempt.verdict else None)
        return None if signal and signal.time == attempt.judged_signal else signal


_ENDED = {
    "landed": TaskState.LANDED,
    "done": TaskState.VERIFIED,
    "failed": TaskState.FAILED,
    "reverted": TaskState.FAILED,
    "cancelled": TaskState.CANCELLED,
    "called_off": TaskState.CANCELLED,
}


def attempt_state(task: Task, attempt: Attempt, facts: Facts) -> TaskState:
    if attempt.end and not task.is_open(attempt, is_live=facts.is_live):
        return _ENDED[attempt.end.how]
    verdict, signal = attempt.verdict, facts.signal_for(attempt)
    if attempt.baseline is None:
        return TaskState.QUEUED
    if facts.is_on_main:
        return TaskState.LANDED
    if facts.block:
        return TaskState.BLOCKED
    if signal is None and facts.has_exited:
        is_for_the_run = attempt.waits_for in (Wait.ANSWER, Wait.PLACE, Wait.ACCOUNT, Wait.RESUME)
        return TaskState.QUEUED if is_for_the_run else TaskState.STOPPED
    if signal is None:
        return TaskState.ASSIGNED
    if verdict is None or verdict.signal is None or verdict.signal.time != signal.time:
        return TaskState.DELIVERED
    if facts.is_stale:
        return TaskState.STALE
    if verdict.failure:
        return TaskState.FAILED
    return TaskState.SUBMITTED if verdict.is_submitted else TaskState.VERIFIED


def state(task: Task, facts: Mapping[str, Facts]) -> tuple[TaskState, Attempt | None]:
    """The task's state, and the attempt that it has it from. `facts` are by agent name."""

    def of(attempt: Attempt) -> tuple[TaskState, Attempt]:
        return attempt_state(task, attempt, facts[attempt.agent]), attempt

    if task.given_up == "closed" and not task.winner:
        return TaskState.CLOSED, None
    if task.winner or not task.in_backlog:
        return of(task.winner or task.attempts[-1])
    workers = (attempt for attempt in task.attempts if not attempt.reviews)
    going = [of(a) for a in workers if task.is_open(a, is_live=facts[a.agent].is_live)]
    if going:
        return min(going, key=lambda pair: list(TaskState).index(pair[0]))
    return TaskState(task.given_up or "queued"), None
