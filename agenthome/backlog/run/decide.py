"""What a run does next. `decide` is a pure function: it reads no clock and no disk."""

from collections.abc import Iterator, Mapping, Sequence, Set
from enum import Enum, auto
from itertools import chain

from agenthome.project.task import Attempt, Task, TaskState, Wait
from agenthome.util import path_patterns
from agenthome.util.value import Value

# When this much verified work cannot land, more of it would only pile up.
MAX_STUCK = 20


class Limits(Value):
    workers: int
    attempts: int
    timeout: float
    budget: float | None = None
    submit: bool = False
    hosts: tuple[str, ...] = ()
    no_check: bool = False


class Seen(Value):
    """What the agent of an open attempt is doing."""

    state: TaskState | None
    """None if the agent is gone or has another task, or its pull request was closed."""
    is_running: bool = False
    settled_at: float | None = None
    """When to stop waiting for an agent that has signalled to exit by itself."""
    is_reviewed: bool = False
    changes_tests: bool = False
    """Whether it has failed main's tests, and so needs a review even if other work does not."""


class World(Value):
    tasks: Sequence[Task]
    seen: Mapping[str, Seen]
    """By agent, for each open attempt."""
    busy: Set[str]
    """The agents to leave alone: a step is under way for them, or their last one failed."""
    now: float
    held: Set[str] = frozenset()
    """Those of `busy` whose last step failed."""
    spent: float = 0
    is_delivering: bool = False
    needs_review: bool = False


class Do(Enum):
    # These four only change the backlog.
    BEGIN = auto()
    BEGIN_REVIEW = auto()
    READMIT = auto()
    ABANDON = auto()
    # These can take long, and run in threads.
    LAUNCH = auto()
    JUDGE = auto()
    DELIVER = auto()
    RETIRE = auto()


class Step(Value):
    do: Do
    task: Task
    attempt: Attempt | None = None
    workers: int = 0
    """How many workers to begin with."""


# If the agent's task is in any other state, something has happened to it.
_EXPECTED: dict[Wait | None, TaskState] = {
    Wait.ANSWER: TaskState.BLOCKED,
    Wait.MERGE: TaskState.SUBMITTED,
    Wait.LANDING: TaskState.VERIFIED,
}


def decide(world: World, limits: Limits) -> list[Step]:
    steps = [
        Step(do, task, attempt)
        for task in world.tasks
        for attempt in task.attempts
        if not attempt.retired and attempt.agent not in world.busy
        if (do := _next_for(world, limits, task, attempt))
    ]
    steps += [Step(Do.ABANDON, e) for e in world.tasks if _is_idle(e) and not has_tries(e, limits)]
    return [*steps, *_admit(world, limits)]


def is_waiting(world: World, limits: Limits) -> bool:
    """Whether time alone will bring a next step."""
    waits = {a.waits_for for t in world.tasks for a in t.attempts if a.agent not in world.busy}
    return Wait.WORK in waits or (Wait.PROVIDER in waits and has_money(world, limits))


def has_money(world: World, limits: Limits) -> bool:
    return limits.budget is None or world.spent < limits.budget


def _next_for(world: World, limits: Limits, task: Task, attempt: Attempt) -> Do | None:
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
        deadline = min(filter(None, (attempt.launched + limits.timeout, seen.settled_at)))
        return Do.JUDGE if world.now >= deadline or not seen.is_running else None
    if attempt.waits_for is Wait.PROVIDER:
        return Do.LAUNCH if world.now >= attempt.paused_until and has_money(world, limits) else None
    if attempt.waits_for is Wait.LANDING:
        return _next_for_verified(world, limits, task, attempt)
    return None


def _next_for_verified(world: World, limits: Limits, task: Task, attempt: Attempt) -> Do | None:
    """A reviewer takes the place of the worker that it reviews, which has stopped by then."""
    if _awaits_review(world, attempt):
        return Do.BEGIN_REVIEW if _has_reviewers(limits, task, attempt) else None
    return None if world.is_delivering else Do.DELIVER


def _admit(world: World, limits: Limits) -> Iterator[Step]:
    """Fill the free places: first with attempts that were set aside, then with tasks in order."""
    placed = [(task, a) for task in world.tasks for a in task.attempts if a.has_place]
    stuck = {a.agent for task, a in placed if _is_stuck(world, limits, task, a)}
    free = limits.workers - len({a.reviews or a.agent for _, a in placed} - stuck)
    if free <= 0 or len(stuck) >= MAX_STUCK or not has_money(world, limits):
        return
    active = [e for e in world.tasks if any(a.has_place for a in e.open_attempts)]
    for step in chain(_to_readmit(world), _to_begin(world, limits)):
        if any(other.id != step.task.id and _overlap(step.task, other) for other in active):
            continue
        if step.workers > free:  # Or smaller tasks would keep a race from ever starting.
            return
        free -= step.workers
        active.append(step.task)
        yield step


def _is_stuck(world: World, limits: Limits, task: Task, attempt: Attempt) -> bool:
    """Verified work that waits for a person keeps its paths, but gives up its place."""
    if attempt.waits_for is not Wait.LANDING or task.open_attempts != [attempt]:
        return False
    is_out_of_reviewers = _awaits_review(world, attempt) and not _has_reviewers(
        limits, task, attempt
    )
    return is_out_of_reviewers or attempt.agent in world.held


def _awaits_review(world: World, attempt: Attempt) -> bool:
    seen = world.seen[attempt.agent]
    return (world.needs_review or seen.changes_tests) and not seen.is_reviewed


def _has_reviewers(limits: Limits, task: Task, attempt: Attempt) -> bool:
    return sum(other.reviews == attempt.agent for other in task.attempts) < limits.attempts


def _to_readmit(world: World) -> Iterator[Step]:
    for task in world.tasks:
        for attempt in task.attempts:
            is_free = attempt.waits_for is Wait.PLACE and attempt.agent not in world.busy
            if is_free and world.seen[attempt.agent].state:
                yield Step(Do.READMIT, task, attempt, 1)


def _to_begin(world: World, limits: Limits) -> Iterator[Step]:
    done = {task.id for task in world.tasks if task.winner}
    for task in world.tasks:
        if _is_idle(task) and has_tries(task, limits) and done.issuperset(task.spec.after):
            yield Step(Do.BEGIN, task, workers=min(task.spec.race, limits.workers))


def _is_idle(task: Task) -> bool:
    """Whether it is still to do, and nobody is on it."""
    return task.is_to_do and not task.open_attempts


def has_tries(task: Task, limits: Limits) -> bool:
    """Once a pull request has been given up, a new attempt would only open a second one."""
    if any(a.end and a.submission and a.number >= task.counted_from for a in task.attempts):
        return False
    return not task.attempts or task.tries(task.counted_from) < limits.attempts


def _overlap(one: Task, other: Task) -> bool:
    """A task with no `allow` paths claims none."""
    ours, theirs = one.spec.allow or (), other.spec.allow or ()
    return any(path_patterns.overlap(a, b) for a in ours for b in theirs)
