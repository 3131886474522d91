"""The run's loop: look, decide, start the steps, and wait until something changes."""

import time
from collections import Counter
from collections.abc import Callable
from functools import partial

from agenthome.backlog import listing, storage, workers
from agenthome.backlog.entry import Attempt, Entry, Stage
from agenthome.errors import AgenthomeError, disk_errors, short_list
from agenthome.progress import Event
from agenthome.pull_requests import pull
from agenthome.runner import begin, decide, deliver, judge, launch, observe, on_hosts
from agenthome.runner.case import Case
from agenthome.runner.decide import Do, Limits, Step, World
from agenthome.runner.jobs import Errors, Jobs
from agenthome.state.context import Context
from agenthome.util.text import duration

_GLANCE_SECONDS, _LOOK_SECONDS, _PULL_SECONDS = 0.25, 2, 60
_PATIENCE_SECONDS = 300
_PULL = "pull requests"  # The name of a job. No agent's name has a space.


def _begin_or_abandon(context: Context, limits: Limits, step: Step) -> None:
    if step.do is Do.BEGIN:
        begin.begin(context, limits, step.entry, step.workers)
    else:
        begin.abandon(context, step.entry)


def _retire(case: Case) -> None:
    if case.attempt.stage is Stage.CANCELLED:
        case.tell(f"{case.attempt.agent} is stopped, since {case.attempt.reason}")
    workers.retire(case.context, case.entry, case.attempt)


_QUICK = {Do.BEGIN_REVIEW: begin.begin_review, Do.READMIT: begin.readmit}
_SLOW = {Do.LAUNCH: launch.launch, Do.JUDGE: judge.judge, Do.RETIRE: _retire}
_DOING = {
    Do.LAUNCH: "starting",
    Do.JUDGE: "verifying",
    Do.RETIRE: "retiring",
    Do.DELIVER: "delivering",
}


class Loop:
    """It holds nothing that matters after a kill. All of that is in the backlog and the store."""

    def __init__(self, context: Context, limits: Limits, spent_before: float) -> None:
        self._context, self._limits, self._spent_before = context, limits, spent_before
        self._quiet = Context(context.place, self._pass_on)
        self._quiet.settings = context.settings  # Only a step reads them again.
        self._warnings: set[str] = set()
        self._reader, self._jobs = storage.Reader(context), Jobs()
        self._started = time.monotonic()
        self._next_pull, self._has_submitted = self._started + _PULL_SECONDS, False

    def run(self) -> World:
        """Returns when nothing more can be done."""
        self._record_landed_work()
        with on_hosts.watching(self._quiet, self._reader.entries()) as watched:
            world = self._work(watched)
        on_hosts.stop_idle_machines(self._quiet, world.entries)
        return world

    def _work(self, watched: list[Attempt]) -> World:
        while True:
            world, steps = self._take_next_steps()
            watched[:] = [a for entry in world.entries for a in entry.attempts if a.host]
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
        """Work can reach main without us: by hand, or by a pull request that we had given up."""
        found = False
        for entry in (entry for entry in self._reader.entries() if not entry.is_done):
            if attempt := workers.landed_attempt(self._quiet, entry):
                Case(self._quiet, self._limits, entry, attempt).landed()
                found = True
        return found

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
        context, entries = self._quiet, self._reader.entries()
        busy = self._jobs.busy()
        attempts = [a for entry in entries for a in entry.attempts if not a.retired]
        seen = {a.agent: observe.look(context, a) for a in attempts if not a.stage.is_over}
        # A task that has landed may have changed the settings.
        has_verified = any(attempt.stage is Stage.VERIFIED for attempt in attempts)
        return World(
            entries,
            seen,
            busy,
            time.time(),
            held=busy - set(self._jobs.running),
            spent=(cost_of(context, entries) or 0) - self._spent_before,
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
            case = Case(context, self._limits, step.entry, step.attempt)
            if step.do is Do.DELIVER:
                verified.append(case)
            elif step.do in _QUICK:
                _QUICK[step.do](case)
            else:
                self._start([case], step.do, partial(_SLOW[step.do], case))
        if verified:
            self._has_submitted = self._limits.submit
            send = deliver.submit_each if self._limits.submit else deliver.land_together
            self._start(verified, Do.DELIVER, partial(send, verified))

    def _start(self, cases: list[Case], do: Do, work: Callable[[], Errors | None]) -> None:
        self._jobs.start([case.attempt.agent for case in cases], _DOING[do], work)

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
        attempts = (attempt for entry in world.entries for attempt in entry.attempts)
        folders = observe.folders_to_watch(self._quiet, attempts)
        before, deadline = observe.change_times(folders), time.monotonic() + _LOOK_SECONDS
        while time.monotonic() < deadline:
            if (errors := self._jobs.wait(_GLANCE_SECONDS)) is not None:
                self._record(world, errors)
                return
            if self._reader.has_changed() or observe.change_times(folders) != before:
                return

    def _record(self, world: World, errors: Errors) -> None:
        for entry in world.entries if errors else ():
            for attempt in (attempt for attempt in entry.attempts if attempt.agent in errors):
                Case(self._quiet, self._limits, entry, attempt).held_up(errors[attempt.agent])

    def _show(self, world: World) -> None:
        outcomes = Counter("done" if e.is_done else e.outcome for e in world.entries)
        parts = [f"{outcomes['done']} of {len(world.entries) - outcomes['dropped']} done"]
        parts += [f"{outcomes['abandoned']} abandoned"] if outcomes["abandoned"] else []
        parts += [f"${world.spent:.2f}"] if world.spent > 0 else []
        parts += [duration(time.monotonic() - self._started)]
        doing: dict[str, list[str]] = {}
        for entry in (entry for entry in world.entries if entry.attempts and not entry.outcome):
            for attempt in (attempt for attempt in entry.open_attempts if attempt.has_place):
                what = self._jobs.running.get(attempt.agent, attempt.stage.value)
                doing.setdefault("reviewing" if attempt.reviews else what, []).append(entry.id)
        activity = (f"{what}: {short_list(dict.fromkeys(ids))}" for what, ids in doing.items())
        self._context.emit(Event("step", "; ".join([", ".join(parts), *activity])))

    def _pass_on(self, event: Event) -> None:
        """The steps and output of many workers would drown the run's own progress."""
        if event.kind == "task":
            self._context.emit(event)
        elif event.kind == "warning" and event.message not in self._warnings:
            self._warnings.add(event.message)
            self._context.emit(event)


def cost_of(context: Context, entries: list[Entry]) -> float | None:
    used = (workers.usage(context, attempt) for entry in entries for attempt in entry.attempts)
    return listing.total_cost(usage.cost_usd for usage in used if usage)
