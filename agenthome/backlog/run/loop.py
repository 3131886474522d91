"""The run's loop: look, decide, start the steps, and wait until something changes."""

import math
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from agenthome.backlog import availability, definition, workers
from agenthome.backlog.run import (
    decide,
    deliver,
    judge,
    launch,
    main_watch,
    observe,
    outages,
    same_failure,
    worker,
)
from agenthome.backlog.run.jobs import Jobs
from agenthome.backlog.run.run_state import RunStart
from agenthome.backlog.run.worker import Worker
from agenthome.backlog.run.world import REVIEWER, AgentReading, Do, Limits, RunStep, World
from agenthome.errors import AgenthomeError, disk_errors, short_list
from agenthome.project.context import Context
from agenthome.project.site import SECONDS_BETWEEN_POLLS
from agenthome.project.store import task_store
from agenthome.project.task import Attempt, Task, Wait
from agenthome.results.progress import Event
from agenthome.tasks import close
from agenthome.util import parallel
from agenthome.util.text import duration, now

_POLL_SECONDS, _LOOK_SECONDS = 0.25, 2
_PULL_SECONDS, _PULL_SECONDS_WITH_AUTO_MERGE = 60, 10
_SECONDS_TO_OUTLAST_AN_ERROR = 300

_IN_THREADS = {Do.LAUNCH: launch.launch, Do.RETIRE: Worker.retire}
_SHOWN_AS: dict[Do | Wait | None, str] = {
    Do.LAUNCH: "starting",
    Do.JUDGE: "verifying",
    Do.DELIVER: "delivering",
    Do.RETIRE: "retiring",
    Wait.START: "starting",
    Wait.WORK: "working",
    Wait.PROVIDER: "paused",
    Wait.RESUME: "waiting to go on",
    Wait.LANDING: "verified",
}


class Loop:
    """It holds nothing that matters after a kill. All of that is in the store."""

    def __init__(self, context: Context, limits: Limits, start: RunStart) -> None:
        self._emit, self._limits, self._start = context.emit, limits, start
        self._context = Context(context.place, self._pass_on, context.sites)
        self._context.settings = context.settings  # Only a step reads them again.
        self._warnings: set[str] = set()
        self._reader, self._jobs = task_store.TaskReader(context), Jobs(self._context)
        self._tasks: list[Task] = []
        self._main = main_watch.MainWatch(self._context, limits)
        self._started, self._started_at = time.monotonic(), now()
        self._at_work_since: dict[tuple[str, float], float] = {}
        self._pull_seconds = _PULL_SECONDS_WITH_AUTO_MERGE if limits.auto_merge else _PULL_SECONDS
        self._next_pull, self._needs_last_pull = self._started + self._pull_seconds, False

    def run(self) -> World:
        """Returns when nothing more can be done."""
        context = self._context
        self._record_landed_work()
        context.sites.poll(observe.agents(context, self._tasks, lambda a: a.host), wake=True)
        with parallel.repeating(self._poll_sites, SECONDS_BETWEEN_POLLS):
            world = self._work()
        # A worker that waits for a person would otherwise keep its Pod for days. That person also
        # needs its log, which stopping brings here.
        for agent in observe.agents(context, world.tasks, lambda a: a.host and not a.has_place):
            with suppress(AgenthomeError):
                agent.site.stop()
        return world

    def _work(self) -> World:
        while True:
            world, steps = self._take_next_steps()
            self._show(world)
            is_idle = not (steps or self._jobs.has_work or decide.is_waiting(world))
            # A wait for a merge must not end on what an earlier pull saw.
            self._needs_last_pull |= bool(decide.waiting_for_merges(world))
            if self._should_pull(is_idle=is_idle):
                self._needs_last_pull = Do.DELIVER in self._jobs.running.values()
                self._start_aside(Do.PULL, self._pull)
            elif Do.CHECK_MAIN not in self._jobs.running.values() and (known := self._main.due()):
                self._start_aside(Do.CHECK_MAIN, partial(main_watch.check_again, known=known))
            elif is_idle and not (
                self._record_landed_work() or self._main.try_together(self._tasks)
            ):
                return world
            if not steps:
                self._wait()

    def _poll_sites(self) -> None:
        """The loop itself reads only what the sites last said, so that it never waits for one."""
        working = observe.agents(self._context, self._tasks, _is_working)
        for agent, problem in self._context.sites.poll(working).items():
            agent.warn(problem)

    def _record_landed_work(self) -> bool:
        """Work can reach main without us."""
        self._tasks = self._reader.backlog()
        return sum(close.record_if_on_main(self._context, task) for task in self._tasks) > 0

    def _take_next_steps(self) -> tuple[World, list[RunStep]]:
        """An error is tried again for a while, since someone may be in the middle of an edit."""
        deadline = time.monotonic() + _SECONDS_TO_OUTLAST_AN_ERROR
        while True:
            try:
                with disk_errors():
                    world = self._look()
                    steps = decide.decide(world)
                    self._take(steps)
                    return world, steps
            except AgenthomeError as error:
                if time.monotonic() > deadline:
                    raise
                self._context.warn(error.with_hint)
                time.sleep(_LOOK_SECONDS)

    def _look(self) -> World:
        context, jobs = self._context, self._jobs
        self._tasks = tasks = self._reader.backlog()
        red = self._main.red()
        return World(
            self._limits,
            tasks,
            seen={a.agent: self._look_at(task, a) for task in tasks for a in task.open_attempts},
            now=time.time(),
            running=dict(jobs.running),
            held=jobs.held(),
            spent=self._start.spent_since(workers.total(context, tasks)),
            ready_at=self._ready_times(),
            is_main_red=bool(red),
            held_by_main=frozenset(task_id for known in red for task_id in known.held),
            symptom=same_failure.find(tasks, self._started_at),
            suspects=same_failure.suspects(tasks),
        )

    def _look_at(self, task: Task, attempt: Attempt) -> AgentReading:
        """The monotonic clock stands still while the machine sleeps."""
        since = self._at_work_since.setdefault((attempt.agent, attempt.launched), time.monotonic())
        reading = observe.look(self._context, task, attempt)
        return reading.replace(seconds_at_work=time.monotonic() - since)

    def _ready_times(self) -> dict[str, float]:
        times: dict[str, float] = {}
        if availability.load(self._context):
            context = self._context.reread()  # A launch must find the same runtimes.
            for profile in {REVIEWER, *(t.spec.profile for t in self._tasks if t.is_to_do)}:
                with suppress(AgenthomeError):  # The launch then fails, and holds up one task.
                    runtime = definition.runtime_of(context, profile)
                    times[profile] = min(availability.ready_times(context, runtime).values())
        return times

    def _take(self, steps: list[RunStep]) -> None:
        context, verified = self._context.reread(), []
        for step in steps:
            if step.do is Do.BEGIN:
                launch.begin(context, self._limits, step)
            elif step.attempt is None:
                worker.abandon(context, step.task)
            else:
                taker = Worker(context, self._limits, step.task, step.attempt, self._started_at)
                if step.do is Do.MOVE_ON:
                    taker.wait_for(step.to, step.attempt.reason if step.to is Wait.PLACE else None)
                elif step.do is Do.JUDGE:
                    self._jobs.start(step.do, partial(judge.judge, stop_for=step.stop_for), taker)
                elif step.do is Do.DELIVER:
                    verified.append(taker)
                else:
                    self._jobs.start(step.do, _IN_THREADS[step.do], taker)
        if verified:
            self._needs_last_pull = self._limits.submit
            self._jobs.start(Do.DELIVER, deliver.deliver, *verified)

    def _should_pull(self, *, is_idle: bool) -> bool:
        """From time to time, and once more before the end."""
        is_due = self._needs_last_pull if is_idle else time.monotonic() > self._next_pull
        return self._limits.submit and is_due and Do.PULL not in self._jobs.running.values()

    def _pull(self, context: Context) -> None:
        from agenthome.landing.remote import poll, pull

        asked = poll.Poll(context)
        try:
            pull.pull(context, dry_run=False, poll=asked)
        finally:
            self._next_pull = time.monotonic() + max(self._pull_seconds, asked.rest_seconds)

    def _start_aside(self, do: Do, work: Callable[[Context], object]) -> None:
        """Start a step that is about no attempt. If it fails, the run goes on."""

        def with_warning() -> None:
            try:
                with disk_errors():
                    work(self._context.reread())
            except AgenthomeError as error:
                self._context.warn(error.with_hint)

        self._jobs.start(do, with_warning)

    def _wait(self) -> None:
        """Between two looks, only the times of a few folders are read."""
        working = observe.agents(self._context, self._tasks, _is_working)
        before, deadline = observe.change_times(working), time.monotonic() + _LOOK_SECONDS
        while time.monotonic() < deadline and not self._jobs.wait(_POLL_SECONDS):
            if self._reader.has_changed() or observe.change_times(working) != before:
                return

    def _show(self, world: World) -> None:
        outcomes = Counter("done" if task.is_done else task.given_up for task in world.tasks)
        parts = [f"{outcomes['done']} of {len(world.tasks) - outcomes['dropped']} done"]
        parts += [f"{outcomes['abandoned']} abandoned"] if outcomes["abandoned"] else []
        parts += [f"${world.spent.cost_usd:.2f}"] if world.spent.cost_usd else []
        parts += [f"{world.spent.tokens:,} tokens"] if self._limits.max_tokens else []
        parts += ["main is red"] if world.is_main_red else []
        parts += [duration(time.monotonic() - self._started)]
        resets = (world.ready_at[profile] for profile in decide.waiting_for_accounts(world))
        if (reset := min(resets, default=math.inf)) < math.inf:
            parts += [f"at a usage limit until {outages.when(reset)}"]
        doing: dict[str, list[str]] = {}
        for task in world.tasks:
            for attempt in (attempt for attempt in task.open_attempts if attempt.has_place):
                what = _SHOWN_AS[self._jobs.running.get(attempt.agent, attempt.waits_for)]
                doing.setdefault("reviewing" if attempt.reviews else what, []).append(task.id)
        for task in decide.waiting_for_merges(world):
            doing.setdefault("waiting to be merged", []).append(task.id)
        activity = (f"{what}: {short_list(dict.fromkeys(ids))}" for what, ids in doing.items())
        self._emit(Event("step", "; ".join([", ".join(parts), *activity])))

    def _pass_on(self, event: Event) -> None:
        """The steps and output of many workers would drown the run's own progress."""
        if event.kind == "task":
            self._emit(event)
        elif event.kind == "warning" and event.message not in self._warnings:
            self._warnings.add(event.message)
            self._emit(event)


def _is_working(attempt: Attempt) -> bool:
    return attempt.waits_for is Wait.WORK
