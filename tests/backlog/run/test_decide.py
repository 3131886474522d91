"""The scheduler, in a simulated run whose agents do anything at all."""

from collections import Counter
from itertools import combinations

from hypothesis import given, settings
from hypothesis import strategies as st

from agenthome.backlog.run.decide import decide, goes_on, is_waiting
from agenthome.backlog.run.world import AgentReading, Do, Limits, World, profile_of
from agenthome.project.task import Attempt, End, Task, TaskSpec, TaskState, Usage, Wait

# Each pattern, with the files that it covers.
COVERS = {"src/": {1, 2}, "src/a.py": {1}, "src/*.js": {2}, "docs/": {3}, "**": {1, 2, 3}}
STATES = {
    Wait.ANSWER: TaskState.BLOCKED,
    Wait.LANDING: TaskState.VERIFIED,
    Wait.MAIN: TaskState.VERIFIED,
    Wait.MERGE: TaskState.SUBMITTED,
}


@st.composite
def backlogs(draw):
    ids = draw(st.permutations([f"t{number}" for number in range(draw(st.integers(1, 8)))]))
    tasks = []
    for position, task_id in enumerate(ids):
        after = draw(st.lists(st.sampled_from(ids[:position]), max_size=2)) if position else []
        allow = draw(st.none() | st.lists(st.sampled_from(list(COVERS)), max_size=2).map(tuple))
        race = draw(st.sampled_from([1, 1, 1, 2, 5]))
        profile = draw(st.sampled_from(["developer", "developer=codex"]))
        spec = TaskSpec("", tuple(after), allow=allow, profile=profile, race=race)
        tasks.append(Task(task_id, spec, order=int(task_id[1:])))
    return sorted(tasks, key=lambda task: task.order)


def files_of(task):
    return {file for pattern in task.spec.allow or () for file in COVERS[pattern]}


def is_at_work(attempt):
    return attempt.waits_for in (Wait.START, Wait.WORK, Wait.PROVIDER)


class Simulation:
    def __init__(self, tasks, limits, needs_review, chance):
        self.tasks = {task.id: task for task in tasks}
        self.limits, self.needs_review, self.chance = limits, needs_review, chance
        self.held, self.ready_at, self.red = {}, {}, frozenset()
        self.now, self.spent, self.jobs, self.answered = 1.0, 0.0, {}, set()

    def world(self):
        tasks = list(self.tasks.values())
        seen = {a.agent: self.see(task, a) for task in tasks for a in task.open_attempts}
        running = {name: step.do for name, step in self.jobs.items()}
        spent = Usage(0, self.spent)
        world = World(self.limits, tasks, seen, self.now, running, self.held, spent, self.ready_at)
        return world.replace(is_main_red=bool(self.red), held_by_main=self.red)

    def see(self, task, attempt):
        if (
            attempt.waits_for is Wait.ANSWER
            and attempt.agent not in self.answered
            and self.chance.random() < 0.3
        ):
            self.answered.add(attempt.agent)
            return AgentReading(TaskState.ASSIGNED)
        is_reviewed = any(
            a.reviews == attempt.agent and a.end and a.end.reason == "verdict"
            for a in task.attempts
        )
        state = STATES.get(attempt.waits_for, TaskState.ASSIGNED)
        awaits_review = self.needs_review and attempt.waits_for is Wait.LANDING and not is_reviewed
        return AgentReading(state, self.chance.random() < 0.6, None, awaits_review)

    def take(self, step):
        task = self.tasks[step.task.id]
        name = f"{task.id}-{len(task.attempts)}"
        if step.do is Do.BEGIN and step.attempt is None:
            new = [
                Attempt(task.next_number, f"{name}-{n}", "", waits_for=Wait.START)
                for n in range(step.workers)
            ]
            task = task.replace(attempts=(*task.attempts, *new))
        elif step.do is Do.BEGIN:
            reviewer = Attempt(
                step.attempt.latest_number,
                name,
                "",
                reviews=step.attempt.agent,
                waits_for=Wait.START,
            )
            task = task.replace(attempts=(*task.attempts, reviewer))
        elif step.do is Do.MOVE_ON:
            task = task.with_attempt(step.attempt.agent, waits_for=step.to)
        elif step.do is Do.ABANDON:
            task = task.replace(given_up="abandoned")
        else:
            assert step.attempt.agent not in self.jobs
            self.jobs[step.attempt.agent] = step
        self.tasks[task.id] = task

    def finish(self, step):
        task = self.tasks[step.task.id]
        attempt = task.attempt_by(step.attempt.agent)
        if step.do is Do.DELIVER and not attempt.end and task.rivals_of(attempt.agent):
            task = task.with_rest_called_off("", "", keep=[attempt.agent])
        elif step.do is Do.RETIRE:
            task = task.with_attempt(attempt.agent, retired=True)
        elif step.do is Do.DELIVER and self.chance.random() < 0.1:
            self.held[attempt.agent] = step.do
        elif not attempt.end:
            outcome = self.chance.choice(self.outcomes(step.do, attempt))
            self.spent += step.do is Do.JUDGE
            if outcome == "conflict":
                again = {"conflicts": attempt.conflicts + 1, "to_tell": "conflict"}
                task = task.with_attempt(attempt.agent, waits_for=Wait.RESUME, **again)
            elif outcome == "failed" and attempt.has_place and goes_on(task, attempt, self.limits):
                again = {"fixes": attempt.fixes + 1, "to_tell": "failure"}
                task = task.with_attempt(attempt.agent, waits_for=Wait.RESUME, **again)
            elif isinstance(outcome, Wait):
                if outcome is Wait.MAIN:
                    self.red = self.red or frozenset(list(self.tasks)[1:])
                outages = attempt.outages + (outcome in (Wait.PROVIDER, Wait.ACCOUNT))
                if outcome is Wait.ACCOUNT:
                    self.ready_at[profile_of(task, attempt)] = self.now + 4
                times = {"launched": self.now, "paused_until": self.now + 2, "changed": ("a",)}
                task = task.with_attempt(attempt.agent, waits_for=outcome, outages=outages, **times)
            else:  # A reviewer may finish with a verdict on some other commit.
                reason = self.chance.choice(["verdict", "verdict", None])
                end = End(outcome, "", reason if outcome == "done" else None)
                task = task.with_end(attempt.agent, end)
            if outcome is Wait.LANDING:
                rivals = task.rivals_of(attempt.agent)
                ready = [a.agent for a in rivals if self.is_ready(a)]
                task = task.with_rest_called_off("", "", keep=[attempt.agent, *ready])
        self.tasks[task.id] = task

    def is_ready(self, attempt):
        has_signalled = attempt.waits_for is Wait.WORK and self.chance.random() < 0.5
        return has_signalled or attempt.waits_for is Wait.LANDING

    def outcomes(self, do, attempt):
        if do is Do.LAUNCH:
            return [Wait.WORK]
        if do is Do.DELIVER:
            return ["landed", "landed", "landed", "failed", "conflict", Wait.MERGE, Wait.MAIN]
        if attempt.reviews:
            return ["done", "done", "failed", *[Wait.ACCOUNT][attempt.outages :]]
        if attempt.waits_for is Wait.ANSWER:
            return [Wait.PLACE]
        pause = [Wait.PROVIDER, Wait.ACCOUNT][attempt.outages :]
        return [Wait.LANDING, Wait.LANDING, "failed", Wait.ANSWER, *pause]


def check_steps(world, limits, steps):
    by_id = {task.id: task for task in world.tasks}
    begun = [step.task for step in steps if step.do is Do.BEGIN and not step.attempt]
    assert begun == sorted(begun, key=lambda task: task.order)
    for task in begun:
        assert world.now >= world.ready_at.get(task.spec.profile, 0)
        assert all(by_id[needed].winner for needed in task.spec.after)
        assert task.id not in world.held_by_main
    if limits.budget is not None and world.spent.cost_usd >= limits.budget:
        assert not any(step.do in (Do.BEGIN, Do.LAUNCH) for step in steps)
    for step in (step for step in steps if step.do is Do.DELIVER):
        assert Do.DELIVER not in world.running.values()
        rivals = step.task.rivals_of(step.attempt.agent)
        assert rivals or not world.seen[step.attempt.agent].awaits_review
        assert all(rival.waits_for is not Wait.WORK for rival in rivals)


def check_state(tasks, limits):
    assert sum(is_at_work(a) for task in tasks for a in task.attempts) <= limits.workers
    assert all(task.tries() <= limits.attempts for task in tasks)
    reviewers = Counter((a.reviews, a.number) for t in tasks for a in t.attempts if a.reviews)
    conflicts = {a.agent: a.conflicts for task in tasks for a in task.attempts}
    assert all(n <= limits.attempts + conflicts[author] for (author, _), n in reviewers.items())
    unlanded = [
        e for e in tasks if any(is_at_work(a) or a.waits_for is Wait.LANDING for a in e.attempts)
    ]
    assert not any(files_of(one) & files_of(other) for one, other in combinations(unlanded, 2))


@settings(max_examples=150)
@given(
    backlogs(),
    st.builds(
        Limits, st.integers(1, 4), st.integers(1, 3), st.just(5), st.none() | st.integers(1, 20)
    ),
    st.booleans(),
    st.randoms(use_true_random=True),
)
def test_order_limits_and_paths_hold_and_the_run_ends(tasks, limits, needs_review, chance):
    run = Simulation(tasks, limits, needs_review, chance)
    for _ in range(3000):
        world = run.world()
        steps = decide(world)
        if not (steps or run.jobs or is_waiting(world)):
            break
        check_steps(world, limits, steps)
        for step in steps:
            run.take(step)
        check_state(run.tasks.values(), limits)
        for name in [name for name in run.jobs if chance.random() < 0.6]:
            run.finish(run.jobs.pop(name))
        run.now += 1
        if chance.random() < 0.2:
            run.red = frozenset()
    else:
        raise AssertionError("the run never ended")
    # Whatever is left waits for a person, for money, or for a task that does.
    claimed = {file for e in world.tasks if e.waiting_for(Wait.LANDING) for file in files_of(e)}
    if limits.budget is None or run.spent < limits.budget:
        for task in (
            task for task in world.tasks if task.is_to_do and task.id not in world.held_by_main
        ):
            waits = any(not run.tasks[needed].winner for needed in task.spec.after)
            assert waits or files_of(task) & claimed or any(map(task.waiting_for, STATES))


def test_a_race_is_not_passed_over_for_smaller_tasks():
    tasks = [
        Task("a", TaskSpec(""), (Attempt(1, "w", "", waits_for=Wait.START),), 1),
        Task("race", TaskSpec("", race=2), order=2),
        Task("small", TaskSpec(""), order=3),
    ]
    assert decide(World(Limits(2, 3, 60), tasks, {}, 0, {"w": Do.LAUNCH})) == []


def test_a_worker_that_is_held_up_is_retired_once_its_attempt_has_ended():
    task = Task("a", TaskSpec(""), (Attempt(1, "w", "", end=End("landed", "")),), 1)
    world = World(Limits(1, 1, 60), [task], {}, 0, held={"w": Do.DELIVER})
    assert [step.do for step in decide(world)] == [Do.RETIRE]
    assert decide(world.replace(held={"w": Do.RETIRE})) == []
