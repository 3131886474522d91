"""What a run does next. `decide` is a pure function: it reads no clock and no disk."""

import math
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum, auto

from agenthome.project.task import Attempt, Task, TaskState, Wait
from agenthome.util import path_patterns
from agenthome.util.value import Value

# When this much verified work cannot land, more of it would only pile up.
MAX_STUCK = 20
REVIEWER = "reviewer"


class Limits(Value):
    workers: int
    attempts: int
    timeout: float
    budget: float | None = None
    submit: bool = False
    hosts: tuple[str, ...] = ()
    no_check: bool = False


class Do(Enum):
    # These three only change the backlog.
    BEGIN = auto()
    READMIT = auto()
    ABANDON = auto()
    # These can take long, and run in threads.
    LAUNCH = auto()
    JUDGE = auto()
    DELIVER = auto()
    RETIRE = auto()
    PULL = auto()
    """This is about no attempt, and the loop times it."""


class RunStep(Value):
    do: Do
    task: Task
    attempt: Attempt | None = None
    """To begin with one is to begin its review."""
    workers: int = 1
    """How many workers to begin with."""


class AgentReading(Value):
    """What the agent of an open attempt is doing."""

    state: TaskState | None
    """None if the agent is gone or has another task, or its pull request was closed."""
    is_running: bool = False
    settled_at: float | None = None
    """When to stop waiting for an agent that has signalled to exit by itself."""
    awaits_review: bool = False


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
    spent: float = 0
    ready_at: Mapping[str, float] = {}
    """By profile, when its runtime or a fallback can next be started, if that is not now."""

    def can_start(self, task: Task, attempt: Attempt | None) -> bool:
        return self.now >= self.ready_at.get(profile_of(task, attempt), 0)

    @property
    def has_money(self) -> bool:
        return self.limits.budget is None or self.spent < self.limits.budget

    def free_attempts(self) -> Iterator[tuple[Task, Attempt]]:
        """Those that can take a step. One that has ended is retired, whatever failed before."""
        for task in self.tasks:
            for attempt in task.attempts:
                failed = self.held.get(attempt.agent)
                is_held = failed is Do.RETIRE or (failed and not attempt.end)
                if not (attempt.retired or attempt.agent in self.running or is_held):
                    yield task, attempt


# If the agent's task is in any other state, something has happened to it.
_EXPECTED: dict[Wait | None, TaskState] = {
    Wait.ANSWER: TaskState.BLOCKED,
    Wait.MERGE: TaskState.SUBMITTED,
    Wait.LANDING: TaskState.VERIFIED,
}


def decide(world: World) -> list[RunStep]:
    steps = []
    for task, attempt in world.free_attempts():
        if do := _next_for(world, task, attempt):
            steps.append(RunStep(do, task, attempt))
    idle = filter(_is_idle, world.tasks)
    steps += [RunStep(Do.ABANDON, task) for task in idle if not has_tries(task, world.limits)]
    return [*steps, *_admit(world)]


def is_waiting(world: World) -> bool:
    """Whether time alone will bring a next step."""
    waits = {attempt.waits_for for _, attempt in world.free_attempts()}
    will_reset = any(world.ready_at[profile] < math.inf for profile in waiting_for_accounts(world))
    return Wait.WORK in waits or ((Wait.PROVIDER in waits or will_reset) and world.has_money)


def waiting_for_accounts(world: World) -> set[str]:
    """The profiles that have work to do, and no runtime to do it."""
    wanted = [(step.task, step.attempt) for step in _queue(world)]
    wanted += [(task, a) for task, a in world.free_attempts() if a.waits_for is Wait.ACCOUNT]
    return {profile_of(task, a) for task, a in wanted if not world.can_start(task, a)}


def profile_of(task: Task, attempt: Attempt | None) -> str:
    return REVIEWER if attempt and attempt.reviews else task.spec.profile


def has_tries(task: Task, limits: Limits) -> bool:
    """Once a pull request has been given up, a new attempt would only open a second one."""
    if any(a.end and a.submission and a.number >= task.counted_from for a in task.attempts):
        return False
    return task.tries(task.counted_from) < limits.attempts


def _next_for(world: World, task: Task, attempt: Attempt) -> Do | None:
    if attempt.end:
        return Do.RETIRE
    if attempt.waits_for is Wait.START:
        return Do.LAUNCH
    seen = world.seen[attempt.agent]
    if seen.state is None:
        return Do.JUDGE
    if any(other.reviews == attempt.agent for other in task.open_attempts):
        return None  # A reviewer says what it has cost only when it exits.
    if seen.state != _EXPECTED.get(attempt.waits_for, seen.state):
        return Do.JUDGE
    if attempt.waits_for is Wait.WORK:
        deadline = min(filter(None, (attempt.launched + world.limits.timeout, seen.settled_at)))
        return Do.JUDGE if world.now >= deadline or not seen.is_running else None
    if attempt.waits_for is Wait.PROVIDER:
        return Do.LAUNCH if world.now >= attempt.paused_until and world.has_money else None
    if attempt.waits_for is Wait.ACCOUNT and attempt.reviews:  # Its author has kept their place.
        return Do.LAUNCH if world.can_start(task, attempt) and world.has_money else None
    rivals = task.rivals_of(attempt.agent)
    if any(_is_unjudged(world, rival) for rival in rivals):
        return None  # Those that were ready at the same time are delivered together.
    if seen.awaits_review and not rivals:
        # A reviewer takes the place of its author, which has stopped by then.
        return Do.BEGIN if _has_reviewers(world, task, attempt) else None
    is_ready = attempt.waits_for is Wait.LANDING and Do.DELIVER not in world.running.values()
    return Do.DELIVER if is_ready else None


def _is_unjudged(world: World, attempt: Attempt) -> bool:
    is_at_work = attempt.waits_for is Wait.WORK and attempt.agent not in world.held
    return is_at_work or attempt.agent in world.running


def _admit(world: World) -> Iterator[RunStep]:
    """Fill the free places, with tasks whose paths are free."""
    placed = [(task, a) for task in world.tasks for a in task.attempts if a.has_place]
    stuck = {a.agent for task, a in placed if _is_stuck(world, task, a)}
    free = world.limits.workers - len({a.reviews or a.agent for _, a in placed} - stuck)
    if free <= 0 or len(stuck) >= MAX_STUCK or not world.has_money:
        return
    active = [task for task, attempt in placed if not attempt.end]
    active += [task for task in world.tasks if task.waiting_for(Wait.ACCOUNT)]
    for step in _queue(world):
        if not world.can_start(step.task, step.attempt):
            continue
        if any(other.id != step.task.id and _overlap(step.task, other) for other in active):
            continue
        if step.workers > free:  # Or smaller tasks would keep a race from ever starting.
            return
        free -= step.workers
        active.append(step.task)
        yield step


def _queue(world: World) -> Iterator[RunStep]:
    """First the attempts that gave up their places, and then the tasks in order."""
    for task, attempt in world.free_attempts():
        is_paused = attempt.waits_for is Wait.ACCOUNT and not attempt.reviews
        if (is_paused or attempt.waits_for is Wait.PLACE) and world.seen[attempt.agent].state:
            yield RunStep(Do.READMIT, task, attempt)
    done = {task.id for task in world.tasks if task.winner}
    for task in filter(_is_idle, world.tasks):
        if has_tries(task, world.limits) and done.issuperset(task.spec.after):
            yield RunStep(Do.BEGIN, task, workers=min(task.spec.race, world.limits.workers))


def _is_stuck(world: World, task: Task, attempt: Attempt) -> bool:
    """Verified work that waits for a person keeps its paths, but gives up its place."""
    if attempt.waits_for is not Wait.LANDING or task.open_attempts != [attempt]:
        return False
    awaits_review = world.seen[attempt.agent].awaits_review
    return attempt.agent in world.held or (
        awaits_review and not _has_reviewers(world, task, attempt)
    )


def _has_reviewers(world: World, task: Task, attempt: Attempt) -> bool:
    return sum(other.reviews == attempt.agent for other in task.attempts) < world.limits.attempts


def _is_idle(task: Task) -> bool:
    """Whether it is still to do, and nobody is on it."""
    return task.is_to_do and not task.open_attempts


def _overlap(one: Task, other: Task) -> bool:
    """A task with no `allow` paths claims none."""
    ours, theirs = one.spec.allow or (), other.spec.allow or ()
    return any(path_patterns.overlap(a, b) for a in ours for b in theirs)
