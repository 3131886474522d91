"""The run's loop: look, decide, start the steps, and wait until something changes."""

import time
from collections import Counter
from functools import partial

from agenthome.backlog import listing, storage, workers
from agenthome.backlog.entry import Attempt, Entry, Stage
from agenthome.errors import AgenthomeError, short_list
from agenthome.progress import Event
from agenthome.pull_requests import pull
from agenthome.runner import begin, decide, deliver, judge, launch, observe, progress
from agenthome.runner.decide import Do, Limits, Step, World
from agenthome.runner.jobs import Errors, Jobs
from agenthome.state.context import Context

_GLANCE_SECONDS, _LOOK_SECONDS, _PULL_SECONDS = 0.25, 2, 60
_PULL = "pull requests"  # The name of a job. No agent's name has a space.


class Loop:
    """It holds nothing that matters after a kill. All of that is in the backlog and the store."""

    def __init__(self, context: Context, limits: Limits, spent_before: float) -> None:
        self._context, self._limits, self._spent_before = context, limits, spent_before
        self._quiet = Context(context.place, self._pass_on)
        self._warnings: set[str] = set()
        self._reader, self._jobs = storage.Reader(context), Jobs()
        self._delivering: set[str] = set()
        self._pulled_at, self._has_submitted = time.monotonic(), False

    def run(self) -> World:
        """Returns when nothing more can be done."""
        while True:
            world = self._look()
            steps = decide.decide(world, self._limits)
            self._show(world)
            self._take(steps)
            is_idle = not (steps or self._jobs.has_work or decide.is_waiting(world, self._limits))
            if self._should_pull(world, is_idle=is_idle):
                self._pull()
            elif is_idle:
                return world
            if not steps:
                self._wait(world)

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
            spent=(cost_of(context, entries) or 0) - self._spent_before,
            is_delivering=bool(self._delivering & self._jobs.running),
            needs_review=has_verified and context.reread().settings.land.review,
        )

    def _take(self, steps: list[Step]) -> None:
        context, limits = self._quiet.reread(), self._limits
        verified: list[tuple[Entry, Attempt]] = []
        for step in steps:
            entry, attempt = step.entry, step.attempt
            match step.do, attempt:
                case Do.BEGIN, _:
                    begin.begin(context, entry, step.workers)
                case Do.ABANDON, _:
                    begin.abandon(context, entry)
                case Do.BEGIN_REVIEW, Attempt() as attempt:
                    begin.begin_review(context, entry, attempt)
                case Do.READMIT, Attempt() as attempt:
                    begin.readmit(context, entry, attempt)
                case Do.LAUNCH, Attempt() as attempt:
                    self._jobs.start(
                        [attempt.agent], partial(launch.launch, context, limits, entry, attempt)
                    )
                case Do.JUDGE, Attempt() as attempt:
                    self._jobs.start(
                        [attempt.agent], partial(judge.judge, context, limits, entry, attempt)
                    )
                case Do.RETIRE, Attempt() as attempt:
                    self._jobs.start(
                        [attempt.agent], partial(workers.retire, context, entry, attempt)
                    )
                case Do.DELIVER, Attempt() as attempt:
                    verified.append((entry, attempt))
        if verified:
            self._delivering = {attempt.agent for _, attempt in verified}
            self._has_submitted = limits.submit
            send = deliver.submit_each if limits.submit else deliver.land_together
            self._jobs.start(list(self._delivering), partial(send, context, verified))

    def _should_pull(self, world: World, *, is_idle: bool) -> bool:
        """Once a minute, and once more before the end."""
        if not self._limits.submit or _PULL in self._jobs.running:
            return False
        return (
            is_idle and self._has_submitted
        ) or time.monotonic() > self._pulled_at + _PULL_SECONDS

    def _pull(self) -> None:
        def work() -> None:
            try:
                pull.pull(self._quiet.reread(), dry_run=False)
            except AgenthomeError as error:
                self._quiet.warn(f"{error.message}. {error.hint}")

        self._pulled_at, self._has_submitted = time.monotonic(), False
        self._jobs.start([_PULL], work)

    def _wait(self, world: World) -> None:
        """Between two looks, only glance at the times of a few folders."""
        folders = observe.folders_to_watch(
            self._quiet, (a for e in world.entries for a in e.attempts)
        )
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
                progress.held_up(self._quiet, entry, attempt, errors[attempt.agent])

    def _show(self, world: World) -> None:
        active = [
            e.id for e in world.entries if any(a.has_place for a in e.attempts) and not e.outcome
        ]
        outcomes = Counter("done" if e.is_done else e.outcome for e in world.entries)
        total = len(world.entries) - outcomes["dropped"]
        parts = [f"{outcomes['done']} of {total} done"]
        parts += [f"{outcomes['abandoned']} abandoned"] if outcomes["abandoned"] else []
        parts += [f"${world.spent:.2f}"] if world.spent > 0 else []
        parts += [f"working on {short_list(active, 8)}"] if active else []
        self._context.emit(Event("step", ", ".join(parts)))

    def _pass_on(self, event: Event) -> None:
        """The steps and output of many workers would drown the run's own progress."""
        if event.kind == "task" or (
            event.kind == "warning" and event.message not in self._warnings
        ):
            self._context.emit(event)
        if event.kind == "warning":
            self._warnings.add(event.message)


def cost_of(context: Context, entries: list[Entry]) -> float | None:
    used = (workers.usage(context, attempt) for entry in entries for attempt in entry.attempts)
    return listing.total_cost(usage.cost_usd for usage in used if usage)
