"""One attempt as a step of the run sees it, and the ways to record what has become of it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from agenthome.backlog import storage
from agenthome.backlog.entry import Attempt, Entry, Stage
from agenthome.errors import AgenthomeError
from agenthome.progress import Event
from agenthome.results.backlog import HELD_UP
from agenthome.runner.decide import Limits, has_tries
from agenthome.state import events, task_store
from agenthome.state.context import Context
from agenthome.state.events import EventKind
from agenthome.state.task_store import TaskState
from agenthome.tasks import feedback, reports
from agenthome.util.text import cut

_MAX_REASON, _MAX_SHOWN = 1000, 400


def tell(context: Context, entry: Entry, message: str, agent: str | None = None) -> None:
    """Tell whoever watches the run."""
    line = " ".join(context.masked(f"{entry.id}: {message}").split())
    context.emit(Event("task", cut(line, _MAX_SHOWN), agent))


@dataclass(frozen=True)
class Case:
    context: Context
    limits: Limits
    entry: Entry
    attempt: Attempt

    @property
    def label(self) -> str:
        if self.attempt.reviews:
            return "the review"
        return "the fix" if self.attempt.fixes else f"attempt {self.attempt.number}"

    def tell(self, message: str) -> None:
        tell(self.context, self.entry, message, self.attempt.agent)

    def advance(
        self,
        stage: Stage,
        reason: str | None = None,
        then: Callable[[Entry], Entry] = lambda entry: entry,
        **fields: Any,
    ) -> bool:
        """Move the attempt to a stage, and apply `then` in the same write.

        Returns False, and changes nothing, if the attempt was cancelled in the meantime.
        """
        fields["reason"] = reason and cut(self.context.masked(reason), _MAX_REASON)
        fields["ended"] = task_store.now() if stage.is_over else None

        def change(latest: Entry) -> Entry:
            current = latest.attempt_by(self.attempt.agent)
            if current.stage is not self.attempt.stage:
                return latest
            return then(latest.with_attempt(replace(current, stage=stage, **fields)))

        entry = storage.update(self.context, self.entry.id, change)
        return entry.attempt_by(self.attempt.agent).stage is stage

    def fail(self, reason: str, *, can_go_on: bool = True) -> None:
        """For a failure that no verification has logged. `can_go_on` is whether its agent could."""
        events.append(self.context, EventKind.FAILED, reason, self.attempt.agent, self.attempt.task)
        self._end_or_fix(reason, can_go_on=can_go_on)

    def fail_as_reported(self, otherwise: str) -> None:
        """Fail for the reason in the agent's latest report, if that is one of a failure."""
        report = reports.latest(self.context, self.attempt.agent, str(self.attempt.task))
        if report and not report.ok:
            self._end_or_fix(feedback.reason(report), can_go_on=True, report=report.path)
        else:
            self.fail(otherwise, can_go_on=False)

    def abandon(self, reason: str, **fields: Any) -> None:
        """End the task with this attempt, however many it has left."""

        def give_up(entry: Entry) -> Entry:
            entry = entry.with_rest_cancelled("the task was abandoned", task_store.now())
            return replace(entry, outcome="abandoned")

        if self.advance(Stage.FAILED, reason, give_up, **fields):
            events.append(self.context, EventKind.ABANDONED, reason, task=self.entry.id)
            self.tell(f"abandoned: {reason}")

    def landed(self) -> None:
        """Work that is on main has landed, even if its task was dropped while that was going on."""

        def change(latest: Entry) -> Entry:
            now, current = task_store.now(), latest.attempt_by(self.attempt.agent)
            merged = current.pull_request and replace(current.pull_request, state="merged")
            done = replace(current, stage=Stage.DONE, reason=None, ended=now, pull_request=merged)
            latest = latest.with_attempt(done).with_rest_cancelled("the task has landed", now)
            return replace(latest, outcome="landed")

        task = task_store.load(self.context, str(self.attempt.task))
        if task and task.status != TaskState.LANDED:  # No land or pull has recorded this.
            summary = f"{self.context.main_branch} already had the work"
            events.append_landed_once(self.context, summary, self.attempt.agent, task.id)
            task_store.set_state(self.context, task, TaskState.LANDED)
        storage.update(self.context, self.entry.id, change)
        self.tell("landed")

    def held_up(self, error: AgenthomeError) -> None:
        """Record an error that is no fault of the attempt, which stays at its stage."""
        reason = f"{HELD_UP}{error.message}. {error.hint}"
        entry = storage.find(self.context, self.entry.id) or self.entry
        latest = entry.attempt_by(self.attempt.agent)
        if not latest.stage.is_over:
            replace(self, attempt=latest).advance(latest.stage, reason)
        self.tell(reason)

    def _end_or_fix(self, reason: str, *, can_go_on: bool, **fields: Any) -> None:
        """A pull request is fixed on its own branch, since its reviewers speak of those commits."""
        attempt = self.attempt
        is_submitted = attempt.stage is Stage.SUBMITTED or attempt.fixes > 0
        if is_submitted and can_go_on and has_tries(self.entry, self.limits):
            if self.advance(Stage.WAITING, reason, fixes=attempt.fixes + 1, **fields):
                self.tell(f"its pull request needs a fix: {reason}")
            return
        if is_submitted:  # Another attempt would open a second pull request for the same task.
            where = attempt.pull_request.url if attempt.pull_request else "its remote branch"
            self.abandon(f"{reason}; {where} stays open", **fields)
            return

        def cancel_its_reviewer(latest: Entry) -> Entry:
            if attempt.stage is not Stage.VERIFIED:  # Any other open attempts are of its race.
                return latest
            return latest.with_rest_cancelled("there is nothing left to review", task_store.now())

        if self.advance(Stage.FAILED, reason, cancel_its_reviewer, **fields):
            self.tell(f"{self.label} failed: {reason}")
