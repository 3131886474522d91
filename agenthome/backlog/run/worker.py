"""One attempt as a step of the run sees it, and the ways to record what has become of it."""

from collections.abc import Callable
from pathlib import Path

from agenthome.agents.workspace import health
from agenthome.backlog import workers
from agenthome.backlog.run import observe, same_failure
from agenthome.backlog.run.decide import goes_on, has_tries
from agenthome.backlog.run.world import Limits
from agenthome.errors import AgenthomeError
from agenthome.landing.remote import unwanted
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.site import at_site
from agenthome.project.store import events, task_store
from agenthome.project.store.events import EventKind
from agenthome.project.task import Attempt, End, Failure, Task, Wait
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
    run_started: str

    @property
    def name(self) -> str:
        return self.attempt.agent

    @property
    def label(self) -> str:
        if self.attempt.reviews:
            return "the review"
        return f"attempt {self.attempt.latest_number}"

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

    def send_back(self, reason: str, **notes: object) -> bool:
        """Have the worker go on in its worktree. Its last signal then counts no more."""
        wait = Wait.RESUME if self.attempt.has_place else Wait.PLACE
        return self.wait_for(wait, reason, judged_signal=self.last_signal(), **notes)

    def last_signal(self) -> str | None:
        attempt = self.latest()
        signal = task_store.stored_facts(self.context, attempt, is_live=True).signal_for(attempt)
        return signal.time if signal else attempt.judged_signal

    def has_sound_home(self) -> bool:
        """False if its agent is gone, has another task, has left its branch or wrecked its home."""
        agent = task_store.agent_of(self.context, self.attempt)
        return bool(agent and observe.assignment_of(agent, self.task) and _is_sound(agent))

    def fail(self, reason: str, symptom: str | None = None) -> None:
        """For a failure that no verification has logged."""
        if self.latest().end is None:
            events.append(self.context, EventKind.FAILED, reason, self.name, self.task.id)
            self.use_up_try(Failure(now(), reason, symptom=symptom))

    def use_up_try(self, failure: Failure) -> None:
        """The worker has the next try too, or its attempt ends."""
        reason, can_go_on = self._kept(failure.reason), self.has_sound_home()
        signal, failure = self.last_signal(), failure.replace(reason=reason)
        if self.attempt.reviews:  # Reviewers have no attempts to be given back.
            failure = failure.replace(symptom=None)

        def change(task: Task) -> Task:
            # Under the lock, so that of two racers that fail together, the last one goes on.
            task = self._with_failure(task, failure)
            if not (can_go_on and goes_on(task, self.attempt, self.limits)):
                return task.with_end(self.name, End("failed", now(), reason, failure.report))
            return task.with_attempt(
                self.name,
                waits_for=Wait.RESUME if self.attempt.has_place else Wait.PLACE,
                reason=reason,
                is_held_up=False,
                fixes=self.attempt.fixes + 1,
                to_tell="failure",
                judged_signal=signal,
            )

        if self.attempt.submission and not (can_go_on and has_tries(self.task, self.limits)):
            # Another attempt would open a second pull request for the same task.
            opened = self.attempt.pull_request
            where = opened.url if opened else "its remote branch"
            self.abandon(f"{reason}; {where} stays open", failure.report)
        elif self.change(change):
            what = (
                "its pull request needs a fix"
                if self.attempt.submission
                else f"{self.label} failed"
            )
            self.tell(f"{what}: {reason}")

    def _with_failure(self, task: Task, failure: Failure) -> Task:
        """One that another task has had too is excused at once, or its worker might be retired."""
        earlier = self.attempt.failures
        failed = task.with_attempt(self.name, failures=(*earlier, failure))
        if failure.symptom:
            others = [other for other in task_store.backlog(self.context) if other.id != task.id]
            if same_failure.find([*others, failed], self.run_started) == failure.symptom:
                excused = failure.replace(is_excused=True)
                return task.with_attempt(self.name, failures=(*earlier, excused))
        return failed

    def abandon(self, reason: str, report: Path | None = None) -> None:
        """End the task with this attempt, however many it has left."""

        def give_up(task: Task) -> Task:
            task = task.with_end(self.name, End("failed", now(), self._kept(reason), report))
            task = task.with_rest_called_off("the task was abandoned", now())
            return task.replace(given_up="abandoned")

        if self.change(give_up):
            events.append(self.context, EventKind.ABANDONED, reason, task=self.task.id)
            self.tell(f"abandoned: {reason}")
            unwanted.keep_from_merging(self.context)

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


@at_site
def _is_sound(agent: Agent) -> bool:
    return not (health.problems(agent) or (agent.has_worktree and health.off_branch_problem(agent)))
