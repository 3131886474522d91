"""One attempt as a step of the run sees it, and the ways to record what has become of it."""

from collections.abc import Callable
from pathlib import Path

from agenthome.backlog import workers
from agenthome.backlog.run.decide import Limits, has_tries
from agenthome.errors import AgenthomeError
from agenthome.project.context import Context
from agenthome.project.store import events, task_store
from agenthome.project.store.events import EventKind
from agenthome.project.task import Attempt, End, Task, Wait
from agenthome.results.progress import Event
from agenthome.sessions import conversation
from agenthome.util.text import count, cut, now
from agenthome.util.value import Value

_MAX_REASON, _MAX_SHOWN = 1000, 400


def _tell(context: Context, task: Task, message: str, agent: str | None = None) -> None:
    """Tell whoever watches the run."""
    line = " ".join(context.masked(f"{task.id}: {message}").split())
    context.emit(Event("task", cut(line, _MAX_SHOWN), agent))


def abandon(context: Context, task: Task) -> None:
    """Give up a task that has no attempts left."""
    if task_store.replace_if_unchanged(context, task, task.replace(given_up="abandoned")):
        summary = f"abandoned after {count(task.tries(task.counted_from), 'attempt')}"
        events.append(context, EventKind.ABANDONED, f"{task.id} was {summary}", task=task.id)
        _tell(context, task, summary)


class Worker(Value):
    context: Context
    limits: Limits
    task: Task
    attempt: Attempt

    @property
    def name(self) -> str:
        return self.attempt.agent

    @property
    def label(self) -> str:
        if self.attempt.reviews:
            return "the review"
        return "the fix" if self.attempt.fixes else f"attempt {self.attempt.number}"

    def tell(self, message: str) -> None:
        _tell(self.context, self.task, message, self.name)

    def tell_of_denials(self) -> None:
        """Each is told once, however often the attempt is looked at."""
        attempt = self.latest()
        denied = conversation.denied(self.context, attempt)
        if new := [call for call in denied if call not in attempt.denied]:
            task_store.update_attempt(self.context, self.task, self.name, denied=denied)
            for call in new:
                self.tell(f"{self.name} was denied {call}")

    def latest(self) -> Attempt:
        return task_store.get(self.context, self.task.id).attempt_by(self.name)

    def change(self, change: Callable[[Task], Task]) -> bool:
        """Returns False, and changes nothing, if someone has ended the attempt in the meantime."""
        with task_store.locked(self.context):
            task = task_store.get(self.context, self.task.id)
            is_open = task.attempt_by(self.name).end is None
            if is_open:
                task_store.save(self.context, change(task))
        return is_open

    def wait_for(self, wait: Wait | None, reason: str | None = None, **notes: object) -> bool:
        notes = {"is_held_up": False, "waits_for": wait, "reason": self._kept(reason), **notes}
        return self.change(lambda task: task.with_attempt(self.name, **notes))

    def fail(self, reason: str, *, can_go_on: bool = True) -> None:
        """For a failure that no verification has logged. `can_go_on` is whether its agent could."""
        if self.latest().end is None:
            events.append(self.context, EventKind.FAILED, reason, self.name, self.task.id)
            self._end_or_fix(reason, None, can_go_on=can_go_on)

    def fail_as_judged(self, otherwise: str) -> None:
        """Fail for the reason in the attempt's latest verdict, if that is a failure."""
        verdict = self.latest().verdict
        if verdict and verdict.failure:
            self._end_or_fix(verdict.failure, verdict.report, can_go_on=True)
        else:
            self.fail(otherwise, can_go_on=False)

    def abandon(self, reason: str, report: Path | None = None) -> None:
        """End the task with this attempt, however many it has left."""

        def give_up(task: Task) -> Task:
            task = task.with_end(self.name, End("failed", now(), self._kept(reason), report))
            task = task.with_rest_called_off("the task was abandoned", now())
            return task.replace(given_up="abandoned")

        if self.change(give_up):
            events.append(self.context, EventKind.ABANDONED, reason, task=self.task.id)
            self.tell(f"abandoned: {reason}")

    def held_up(self, error: AgenthomeError) -> None:
        """Record an error that is no fault of the attempt, which waits as it did."""
        reason = f"held up: {error.with_hint}"
        # If someone has ended the attempt during the step, that may be what made the step fail.
        if self.attempt.end or self.wait_for(self.latest().waits_for, reason, is_held_up=True):
            self.tell(reason)

    def retire(self) -> None:
        end = self.attempt.end
        if end and end.how == "landed":
            self.tell("landed")
        elif end and end.how in ("called_off", "cancelled"):
            self.tell(f"{self.name} is stopped, since {end.reason or 'someone cancelled it'}")
        workers.retire(self.context, self.task, self.attempt)

    def _kept(self, reason: str | None) -> str | None:
        return reason and cut(self.context.masked(reason), _MAX_REASON)

    def _end_or_fix(self, reason: str, report: Path | None, *, can_go_on: bool) -> None:
        """A pull request is fixed on its own branch, since its reviewers speak of those commits."""
        attempt = self.attempt
        if not attempt.submission:
            end = End("failed", now(), self._kept(reason), report)
            if self.change(lambda task: task.with_end(self.name, end)):
                self.tell(f"{self.label} failed: {reason}")
        elif can_go_on and has_tries(self.task, self.limits):
            if self.wait_for(Wait.PLACE, reason, fixes=attempt.fixes + 1):
                self.tell(f"its pull request needs a fix: {reason}")
        else:  # Another attempt would open a second pull request for the same task.
            where = attempt.pull_request.url if attempt.pull_request else "its remote branch"
            self.abandon(f"{reason}; {where} stays open", report)
