"""The scheduler, in a simulated run whose agents do anything at all."""

from collections import Counter
from dataclasses import replace
from itertools import combinations

from hypothesis import given, settings
from hypothesis import strategies as st

from agenthome.backlog.entry import Attempt, Definition, Entry, Stage
from agenthome.runner.decide import Do, Limits, Seen, World, decide, is_waiting
from agenthome.state.task_store import TaskState

# Each pattern, with the files that it covers.
COVERS = {"src/": {1, 2}, "src/a.py": {1}, "src/*.js": {2}, "docs/": {3}, "**": {1, 2, 3}}
STATES = {stage: TaskState(stage) for stage in (Stage.BLOCKED, Stage.VERIFIED, Stage.SUBMITTED)}


@st.composite
def backlogs(draw):
    ids = draw(st.permutations([f"t{number}" for number in range(draw(st.integers(1, 8)))]))
    entries = []
    for position, task_id in enumerate(ids):
        after = draw(st.lists(st.sampled_from(ids[:position]), max_size=2)) if position else []
        allow = draw(st.none() | st.lists(st.sampled_from(list(COVERS)), max_size=2).map(tuple))
        race = draw(st.sampled_from([1, 1, 1, 2, 5]))
        entries.append(
            Entry(task_id, int(task_id[1:]), Definition("", tuple(after), allow=allow, race=race))
        )
    return sorted(entries, key=lambda entry: entry.order)


def files_of(entry):
    return {file for pattern in entry.definition.allow or () for file in COVERS[pattern]}


def is_at_work(attempt):
    return attempt.stage in (Stage.STARTING, Stage.WORKING, Stage.PAUSED)


class Simulation:
    def __init__(self, entries, limits, needs_review, chance):
        self.entries = {entry.id: entry for entry in entries}
        self.limits, self.needs_review, self.chance = limits, needs_review, chance
        self.held = set()
        self.now, self.spent, self.jobs, self.answered = 1.0, 0.0, {}, set()

    def world(self):
        entries = list(self.entries.values())
        seen = {a.agent: self.see(entry, a) for entry in entries for a in entry.open_attempts}
        is_delivering = any(step.do is Do.DELIVER for step in self.jobs.values())
        return World(
            entries,
            seen,
            {*self.jobs, *self.held},
            self.now,
            self.held,
            self.spent,
            is_delivering,
            self.needs_review,
        )

    def see(self, entry, attempt):
        if (
            attempt.stage is Stage.BLOCKED
            and attempt.agent not in self.answered
            and self.chance.random() < 0.3
        ):
            self.answered.add(attempt.agent)
            return Seen(TaskState.ASSIGNED)
        is_reviewed = any(
            a.reviews == attempt.agent and a.reason == "verdict" for a in entry.attempts
        )
        state = STATES.get(attempt.stage, TaskState.ASSIGNED)
        return Seen(state, self.chance.random() < 0.6, None, is_reviewed)

    def take(self, step):
        entry = self.entries[step.entry.id]
        name = f"{entry.id}-{len(entry.attempts)}"
        if step.do is Do.BEGIN:
            new = [Attempt(entry.next_number, f"{name}-{n}", "") for n in range(step.workers)]
            entry = replace(entry, attempts=(*entry.attempts, *new))
        elif step.do is Do.BEGIN_REVIEW:
            reviewer = Attempt(step.attempt.number, name, "", reviews=step.attempt.agent)
            entry = replace(entry, attempts=(*entry.attempts, reviewer))
        elif step.do is Do.READMIT:
            entry = entry.with_attempt(replace(step.attempt, stage=Stage.STARTING))
        elif step.do is Do.ABANDON:
            entry = replace(entry, outcome="abandoned")
        else:
            assert step.attempt.agent not in self.jobs
            self.jobs[step.attempt.agent] = step
        self.entries[entry.id] = entry

    def finish(self, step):
        entry = self.entries[step.entry.id]
        attempt = entry.attempt_by(step.attempt.agent)
        if step.do is Do.RETIRE:
            entry = entry.with_attempt(replace(attempt, retired=True))
        elif step.do is Do.DELIVER and self.chance.random() < 0.1:
            self.held.add(attempt.agent)
        elif not attempt.stage.is_over:
            stage = self.chance.choice(self.next_stages(step.do, attempt))
            self.spent += step.do is Do.JUDGE
            # A reviewer may finish with a verdict on some other commit.
            reason = (
                self.chance.choice(["verdict", "verdict", None]) if stage is Stage.DONE else None
            )
            changed = replace(
                attempt, stage=stage, reason=reason, launched=self.now, paused_until=self.now + 2
            )
            entry = entry.with_attempt(
                replace(changed, outages=attempt.outages + (stage is Stage.PAUSED))
            )
            if stage in (Stage.VERIFIED, Stage.DONE) and not attempt.reviews:
                entry = entry.with_rest_cancelled("", "", keep=attempt.agent)
                entry = replace(entry, outcome="landed" if stage is Stage.DONE else None)
        self.entries[entry.id] = entry

    def next_stages(self, do, attempt):
        if do is Do.LAUNCH:
            return [Stage.WORKING]
        if do is Do.DELIVER or attempt.reviews:
            return [Stage.DONE, Stage.DONE, Stage.FAILED, *[Stage.SUBMITTED] * (do is Do.DELIVER)]
        if attempt.stage is Stage.BLOCKED:
            return [Stage.WAITING]
        return [
            Stage.VERIFIED,
            Stage.VERIFIED,
            Stage.FAILED,
            Stage.BLOCKED,
            *[Stage.PAUSED][attempt.outages :],
        ]


def check_steps(world, limits, steps):
    by_id = {entry.id: entry for entry in world.entries}
    begun = [step.entry for step in steps if step.do is Do.BEGIN]
    assert begun == sorted(begun, key=lambda entry: entry.order)
    for entry in begun:
        assert all(by_id[needed].outcome == "landed" for needed in entry.definition.after)
        assert limits.budget is None or world.spent < limits.budget
    for step in (step for step in steps if step.do is Do.DELIVER):
        assert not world.is_delivering
        assert world.seen[step.attempt.agent].is_reviewed or not world.needs_review


def check_state(entries, limits):
    assert sum(is_at_work(a) for entry in entries for a in entry.attempts) <= limits.workers
    assert all(entry.tries() <= limits.attempts for entry in entries)
    reviewers = Counter(a.reviews for entry in entries for a in entry.attempts if a.reviews)
    assert max(reviewers.values(), default=0) <= limits.attempts
    unlanded = [
        e for e in entries if any(is_at_work(a) or a.stage is Stage.VERIFIED for a in e.attempts)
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
def test_order_limits_and_paths_hold_and_the_run_ends(entries, limits, needs_review, chance):
    run = Simulation(entries, limits, needs_review, chance)
    for _ in range(3000):
        world = run.world()
        steps = decide(world, limits)
        assert steps == decide(world, limits)
        if not (steps or run.jobs or is_waiting(world, limits)):
            break
        check_steps(world, limits, steps)
        for step in steps:
            run.take(step)
        check_state(run.entries.values(), limits)
        for name in [name for name in run.jobs if chance.random() < 0.6]:
            run.finish(run.jobs.pop(name))
        run.now += 1
    else:
        raise AssertionError("the run never ended")
    # Whatever is left waits for a person, for money, or for a task that does.
    claimed = {file for e in world.entries if e.last(Stage.VERIFIED) for file in files_of(e)}
    if limits.budget is None or run.spent < limits.budget:
        for entry in (entry for entry in world.entries if entry.outcome is None):
            waits = any(
                run.entries[needed].outcome != "landed" for needed in entry.definition.after
            )
            assert waits or files_of(entry) & claimed or any(map(entry.last, STATES))


def test_a_race_is_not_passed_over_for_smaller_tasks():
    working = Entry("a", 1, Definition(""), attempts=(Attempt(1, "w", "", Stage.STARTING),))
    entries = [working, Entry("race", 2, Definition("", race=2)), Entry("small", 3, Definition(""))]
    assert decide(World(entries, {}, {"w"}, 0), Limits(2, 3, 60)) == []
