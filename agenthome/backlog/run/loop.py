"""The run's loop: look, decide, start the steps, and wait until something changes."""

import time
from collections import Counter
from collections.abc import Callable
from functools import partial

from agenthome.backlog import listing, workers
from agenthome.backlog.run import begin, decide, deliver, judge, launch, observe, on_hosts
from agenthome.backlog.run.decide import Do, Limits, Step, World
from agenthome.backlog.run.jobs import Errors, Jobs
from agenthome.backlog.run.worker import Worker
from agenthome.errors import AgenthomeError, disk_errors, short_list
from agenthome.landing.remote import pull
from agenthome.project.context import Context
from agenthome.project.store import task_store
from agenthome.project.task import Attempt, Task, Wait
from agenthome.results.progress import Event
from agenthome.util.text import duration

_GLANCE_SECONDS, _LOOK_SECONDS, _PULL_SECONDS = 0.25, 2, 60
_PATIENCE_SECONDS = 300
_PULL = "pull requests"  # The name of a job. No agent's name has a space.


def _begin_or_abandon(context: Context, limits: Limits, step: Step) -> None:
    if step.do is Do.BEGIN:
        begin.begin(context, limits, step.task, step.workers)
    else:
        begin.abandon(context, step.task)


def _retire(worker: Worker) -> None:
    end = worker.attempt.end
    if end and end.how == "landed":
        worker.tell("landed")
    elif end and end.how in ("called_off", "cancelled"):
        worker.tell(f"{worker.name} is stopped, since {end.reason or 'someone cancelled it'}")
    workers.retire(worker.context, worker.task, worker.attempt)


_QUICK = {Do.BEGIN_REVIEW: begin.begin_review, Do.READMIT: begin.readmit}
_SLOW = {Do.LAUNCH: launch.launch, Do.JUDGE: judge.judge, Do.RETIRE: _retire}
_DOING = {
    Do.LAUNCH: "starting",
    Do.JUDGE: "verifying",
    Do.RETIRE: "retiring",
    Do.DELIVER: "delivering",
}
_WAITING_AS: dict[Wait | None, str] = {
    Wait.START: "starting",
    Wait.WORK: "working",
    Wait.PROVIDER: "paused",
    Wait.LANDING: "verified",
}


class Loop:
    """It holds nothing that matters after a kill. All of that is in the backlog and the store."""

    def __init__(self, context: Context, limits: Limits, spent_before: float) -> None:
        self._context, self._limits, self._spent_before = context, limits, spent_before
        self._quiet = Context(context.place, self._pass_on, context.sites)
        self._quiet.settings = context.settings  # Only a step reads them again.
        self._warnings: set[str] = set()
        self._reader, self._jobs = task_store.Reader(context), Jobs()
        self._started = time.monotonic()
        self._next_pull, self._has_submitted = self._started + _PULL_SECONDS, False

    def run(self) -> World:
        """Returns when nothing more can be done."""
        self._record_landed_work()
        with on_hosts.watching(self._quiet, self._reader.backlog()) as watched:
            world = self._work(watched)
        on_hosts.stop_idle_machines(self._quiet, world.tasks)
        return world

    def _work(self, watched: list[Attempt]) -> World:
        while True:
            world, steps = self._take_next_steps()
            watched[:] = [a for task in world.tasks for a in task.attempts if a.host]
            self._show(world)
            is_idle = not (steps or self._jobs.has_work or decide.is_waiting(world, self._limits))
            if self._should_pull(is_idle=is_idle):
                self._pull()
            elif is_idle and not self._record_landed_work():
                return world
            if not steps:
                self._wait(world)

    @property
    def _is_delivering(self) -> bool:
        return _DOING[Do.DELIVER] in self._jobs.running.values()

    def _record_landed_work(self) -> bool:
        """Work can reach main without us."""
        tasks = self._reader.backlog()
        return sum(workers.record_if_on_main(self._quiet, task) for task in tasks) > 0

    def _take_next_steps(self) -> tuple[World, list[Step]]:
        """An error is tried again for a while, since someone may be in the middle of an edit."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            try:
                with disk_errors():
                    world = self._look()
                    steps = decide.decide(world, self._limits)
                    self._take(steps)
                    return world, steps
            except AgenthomeError as error:
                if time.monotonic() > deadline:
                    raise
                self._quiet.warn(f"{error.message}. {error.hint}")
                time.sleep(_LOOK_SECONDS)

    def _look(self) -> World:
        context, tasks = self._quiet, self._reader.backlog()
        busy = self._jobs.busy()
        attempts = [a for task in tasks for a in task.attempts if not a.retired]
        seen = {a.agent: observe.look(context, t, a) for t in tasks for a in t.open_attempts}
        # A task that has landed may have changed the settings.
        has_verified = any(attempt.waits_for is Wait.LANDING for attempt in attempts)
        return World(
            tasks,
            seen,
            busy,
            time.time(),
            held=busy - set(self._jobs.running),
            spent=(cost_of(context, tasks) or 0) - self._spent_before,
            is_delivering=self._is_delivering,
            needs_review=has_verified and context.reread().settings.land.review,
        )

    def _take(self, steps: list[Step]) -> None:
        context = self._quiet.reread()
        verified = []
        for step in steps:
            if step.attempt is None:
                _begin_or_abandon(context, self._limits, step)
                continue
            worker = Worker(context, self._limits, step.task, step.attempt)
            if step.do is Do.DELIVER:
                verified.append(worker)
            elif step.do in _QUICK:
                _QUICK[step.do](worker)
            else:
                self._start([worker], step.do, partial(_SLOW[step.do], worker))
        if verified:
            self._has_submitted = self._limits.submit
            send = deliver.submit_each if self._limits.submit else deliver.land_together
            self._start(verified, Do.DELIVER, partial(send, verified))

    def _start(self, ready: list[Worker], do: Do, work: Callable[[], Errors | None]) -> None:
        self._jobs.start([worker.name for worker in ready], _DOING[do], work)

    def _should_pull(self, *, is_idle: bool) -> bool:
        """Once a minute, and once more before the end."""
        is_due = self._has_submitted if is_idle else time.monotonic() > self._next_pull
        return self._limits.submit and is_due and _PULL not in self._jobs.running

    def _pull(self) -> None:
        def work() -> None:
            try:
                pull.pull(self._quiet.reread(), dry_run=False)
            except AgenthomeError as error:
                self._quiet.warn(f"{error.message}. {error.hint}")

        self._next_pull = time.monotonic() + _PULL_SECONDS
        self._has_submitted = self._is_delivering
        self._jobs.start([_PULL], "pulling", work)

    def _wait(self, world: World) -> None:
        """Between two looks, only glance at the times of a few folders."""
        attempts = (attempt for task in world.tasks for attempt in task.attempts)
        folders = observe.folders_to_watch(self._quiet, attempts)
        before, deadline = observe.change_times(folders), time.monotonic() + _LOOK_SECONDS
        while time.monotonic() < deadline:
            if (errors := self._jobs.wait(_GLANCE_SECONDS)) is not None:
                self._record(world, errors)
                return
            if self._reader.has_changed() or observe.change_times(folders) != before:
                return

    def _record(self, world: World, errors: Errors) -> None:
        for task in world.tasks if errors else ():
            for attempt in (attempt for attempt in task.attempts if attempt.agent in errors):
                Worker(self._quiet, self._limits, task, attempt).held_up(errors[attempt.agent])

    def _show(self, world: World) -> None:
        outcomes = Counter("done" if e.winner else e.given_up for e in world.tasks)
        parts = [f"{outcomes['done']} of {len(world.tasks) - outcomes['dropped']} done"]
        parts += [f"{outcomes['abandoned']} abandoned"] if outcomes["abandoned"] else []
        parts += [f"${world.spent:.2f}"] if world.spent > 0 else []
        parts += [duration(time.monotonic() - self._started)]
        doing: dict[str, list[str]] = {}
        for task in (task for task in world.tasks if task.attempts and task.is_to_do):
            for attempt in (attempt for attempt in task.open_attempts if attempt.has_place):
                what = self._jobs.running.get(attempt.agent, _WAITING_AS[attempt.waits_for])
                doing.setdefault("reviewing" if attempt.reviews else what, []).append(task.id)
        activity = (f"{what}: {short_list(dict.fromkeys(ids))}" for what, ids in doing.items())
        self._context.emit(Event("step", "; ".join([", ".join(parts), *activity])))

    def _pass_on(self, event: Event) -> None:
        """The steps and output of many workers would drown the run's own progress."""
        if event.kind == "task":
            self._context.emit(event)
        elif event.kind == "warning" and event.message not in self._warnings:
            self._warnings.add(event.message)
            self._context.emit(event)


def cost_of(context: Context, tasks: list[Task]) -> float | None:
    used = (workers.usage(context, attempt) for task in tasks for attempt in task.attempts)
    return listing.total_cost(usage.cost_usd for usage in used if usage)
