"""What a run does next. `decide` is a pure function: it reads no clock and no disk."""

import math
from collections.abc import Iterator
from typing import Literal

from agenthome.backlog.run.world import Do, Limits, RunStep, World, profile_of
from agenthome.project.task import Attempt, Task, TaskState, Wait
from agenthome.util import path_patterns

# When this much verified work cannot land, more of it would only pile up.
MAX_STUCK = 20

_AT_WORK = (Wait.START, Wait.WORK, Wait.PROVIDER)
# If the agent's task is in any other state, something has happened to it.
_EXPECTED: dict[Wait | None, TaskState] = {
    Wait.ANSWER: TaskState.BLOCKED,
    Wait.MERGE: TaskState.SUBMITTED,
    Wait.LANDING: TaskState.VERIFIED,
    Wait.MAIN: TaskState.VERIFIED,
}


def decide(world: World) -> list[RunStep]:
    steps, resolvers = _resume(world)
    for task, attempt in world.free_attempts():
        if do := _next_for(world, task, attempt):
            if do is Do.JUDGE and attempt.waits_for is Wait.WORK:
                steps.append(RunStep(do, task, attempt, stop_for=_why_to_stop(world, attempt)))
            elif do is not Do.DELIVER or attempt.conflicts or _is_clear_of(resolvers, attempt):
                steps.append(RunStep(do, task, attempt))
        elif attempt.waits_for is Wait.MAIN and not world.is_main_red:
            steps.append(RunStep(Do.MOVE_ON, task, attempt, to=Wait.LANDING))
        elif attempt.waits_for is Wait.RESUME and task.id in world.held_by_main:
            # A task that fixes main may need its place, or its paths.
            steps.append(RunStep(Do.MOVE_ON, task, attempt, to=Wait.PLACE))
    idle = [] if world.symptom else filter(_is_idle, world.tasks)
    steps += [RunStep(Do.ABANDON, task) for task in idle if not has_tries(task, world.limits)]
    return [*steps, *_admit(world)]


def is_waiting(world: World) -> bool:
    """Whether time alone will bring a next step."""
    waits = {attempt.waits_for for _, attempt in world.free_attempts()}
    if waiting_for_merges(world):
        return True
    will_reset = any(world.ready_at[profile] < math.inf for profile in waiting_for_accounts(world))
    return Wait.WORK in waits or ((Wait.PROVIDER in waits or will_reset) and world.has_money)


def waiting_for_merges(world: World) -> list[Task]:
    """The tasks whose pull requests should merge with no person. CI gets as long as a worker."""
    if not world.limits.auto_merge:
        return []
    autos = ((t, world.seen[a.agent].auto_merge) for t, a in world.free_attempts() if not a.end)
    going = ((task, auto) for task, auto in autos if auto and not auto.is_stuck(world.now))
    return [task for task, auto in going if world.now < auto.since + world.limits.timeout]


def waiting_for_accounts(world: World) -> set[str]:
    """The profiles that have work to do, and no runtime to do it."""
    wanted = [(step.task, step.attempt) for step in _queue(world)]
    wanted += [(task, a) for task, a in world.free_attempts() if a.waits_for is Wait.ACCOUNT]
    return {profile_of(task, a) for task, a in wanted if not world.has_runtime(task, a)}


def has_tries(task: Task, limits: Limits) -> bool:
    """Once a pull request has been given up, a new attempt would only open a second one."""
    if any(a.end and a.submission and a.number >= task.counted_from for a in task.attempts):
        return False
    return task.tries(task.counted_from) < limits.attempts


def goes_on(task: Task, attempt: Attempt, limits: Limits) -> bool:
    """Whether a worker that has failed gets the next try too.

    One that has gone wrong twice may be on the wrong path, so the last try has a new worker. A pull
    request is always fixed on its own branch, since its reviewers speak of those commits.
    """
    if attempt.reviews or task.rivals_of(attempt.agent) or not has_tries(task, limits):
        return False
    if any(last.is_excused for last in task.attempt_by(attempt.agent).failures[-1:]):
        return True
    is_last = task.tries(task.counted_from) + 1 == limits.attempts
    return bool(attempt.submission) or not (is_last and limits.attempts >= 3)


def _resume(world: World) -> tuple[list[RunStep], list[Attempt]]:
    """The workers that go on, and all those that then have their turn to resolve a conflict.

    While one has its turn, no other work on the same files lands, so that it gets through.
    """
    going = [(task, a) for task in world.tasks for a in task.open_attempts]
    free = world.limits.workers - sum(a.waits_for in _AT_WORK for _, a in going)
    landing = [a for _, a in going if world.running.get(a.agent) is Do.DELIVER]
    resolvers = [a for task, a in going if _is_resolving(world, task, a)]
    waiting = [(task, a) for task, a in world.free_attempts() if a.waits_for is Wait.RESUME]
    steps: list[RunStep] = []
    # One that has main merged in already keeps its turn.
    for task, attempt in sorted(waiting, key=lambda pair: pair[1].to_tell == "conflict"):
        if len(steps) >= free or not (world.may_work_on(task) and world.seen[attempt.agent].state):
            continue
        if attempt.conflicts:
            if not _is_clear_of([*resolvers, *landing], attempt):
                continue
            resolvers.append(attempt)
        steps.append(RunStep(Do.MOVE_ON, task, attempt))
    return steps, resolvers


def _is_resolving(world: World, task: Task, attempt: Attempt) -> bool:
    if not attempt.conflicts or attempt.agent in world.held or not world.has_money:
        return False
    if attempt.waits_for is Wait.LANDING:
        return not _is_stuck(world, task, attempt)
    return attempt.waits_for in _AT_WORK


def _is_clear_of(others: list[Attempt], attempt: Attempt) -> bool:
    return all(set(other.changed).isdisjoint(attempt.changed) for other in others)


def _why_to_stop(world: World, attempt: Attempt) -> Literal["timeout", "budget"] | None:
    seen = world.seen[attempt.agent]
    if seen.is_running and seen.seconds_at_work >= world.limits.timeout:
        return "timeout"
    return "budget" if seen.is_running and not world.has_money else None


def _next_for(world: World, task: Task, attempt: Attempt) -> Do | None:
    if attempt.end:
        return Do.RETIRE
    if attempt.waits_for is Wait.START:
        return Do.LAUNCH if world.has_money else None
    seen = world.seen[attempt.agent]
    if seen.state is None:
        return Do.JUDGE
    if any(other.reviews == attempt.agent for other in task.open_attempts):
        return None  # A reviewer says what it has cost only when it exits.
    if seen.state != _EXPECTED.get(attempt.waits_for, seen.state):
        return Do.JUDGE
    if attempt.waits_for is Wait.WORK:
        has_ended = not seen.is_running or world.now >= (seen.settled_at or math.inf)
        return Do.JUDGE if has_ended or _why_to_stop(world, attempt) else None
    if attempt.waits_for is Wait.PROVIDER:
        return Do.LAUNCH if world.now >= attempt.paused_until and world.has_money else None
    if attempt.waits_for is Wait.ACCOUNT and attempt.reviews:  # Its author has kept their place.
        return Do.LAUNCH if world.has_runtime(task, attempt) and world.has_money else None
    rivals = task.rivals_of(attempt.agent)
    if any(_is_unjudged(world, rival) for rival in rivals):
        return None  # Those that were ready at the same time are delivered together.
    if seen.awaits_review and not rivals:
        # A reviewer takes the place of its author, which has stopped by then.
        return Do.BEGIN if world.has_money and _has_reviewers(world, task, attempt) else None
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
    if free <= 0 or len(stuck) >= MAX_STUCK:
        return
    active = [task for task, attempt in placed if not attempt.end]
    active += [task for task in world.tasks if task.waiting_for(Wait.ACCOUNT)]
    for step in sorted(_queue(world), key=lambda step: step.task.id in world.suspects):
        if not world.has_runtime(step.task, step.attempt):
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
        needs_place = is_paused or attempt.waits_for is Wait.PLACE
        if needs_place and world.seen[attempt.agent].state and world.may_work_on(task):
            yield RunStep(Do.MOVE_ON, task, attempt)
    done = {task.id for task in world.tasks if task.is_done}
    for task in filter(world.may_work_on, filter(_is_idle, world.tasks)):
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
    """Each try has reviewers of its own, and each resolved conflict needs one more."""
    its_own = (other for other in task.attempts if other.reviews == attempt.agent)
    so_far = sum(other.number == attempt.latest_number for other in its_own)
    return so_far < world.limits.attempts + attempt.conflicts


def _is_idle(task: Task) -> bool:
    """Whether it is still to do, and nobody is on it."""
    return task.is_to_do and not task.open_attempts


def _overlap(one: Task, other: Task) -> bool:
    """A task with no `allow` paths claims none."""
    ours, theirs = one.spec.allow or (), other.spec.allow or ()
    return any(path_patterns.overlap(a, b) for a in ours for b in theirs)
