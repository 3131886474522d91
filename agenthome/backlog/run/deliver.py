"""Landing or submitting the verified attempts."""

from collections.abc import Iterator, Sequence

from agenthome.backlog.run import race, send_back
from agenthome.backlog.run.worker import Worker
from agenthome.errors import AgenthomeError, Fault, RefusedError
from agenthome.git import refs
from agenthome.landing import land
from agenthome.landing.delivery import LandOptions
from agenthome.landing.evidence import checks
from agenthome.project.store import submissions, task_store
from agenthome.project.task import Wait
from agenthome.tasks import close

_Failures = Iterator[tuple[Worker, AgenthomeError]]


@checks.remembering()  # The winner of a race has been checked by the time that it lands.
def deliver(*verified: Worker) -> dict[str, AgenthomeError]:
    """Returns the errors that are no fault of the work, and so must use up no attempt."""
    held_up: dict[str, AgenthomeError] = {}
    workers = list(race.winners(verified))
    if not workers:
        return held_up
    for worker, error in (_submit if workers[0].limits.submit else _land)(workers):
        if error.code == "tests_changed":  # The next look sees that, and adds a reviewer.
            worker.tell(f"it needs a review, since {error.message}")
        elif error.code == "main_is_red":
            if worker.wait_for(Wait.MAIN, error.message):
                worker.tell("its work waits, since main is red")
        elif error.fault is Fault.WORK:
            send_back.as_judged(worker, error.message)
        else:
            held_up[worker.name] = error
    return held_up


def _land(workers: Sequence[Worker]) -> _Failures:
    ready: dict[str, Worker] = {}
    for worker in workers:
        if worker.attempt.submission:
            hint = "Run with --submit, to update it."
            yield worker, RefusedError("has_pull_request", "this work has a pull request", hint)
        elif _is_as_verified(worker):
            ready[worker.name] = worker
    context, no_check = workers[0].context, workers[0].limits.no_check
    options = LandOptions(no_check=no_check, prove=not no_check)
    outcomes = land.land_each(context, list(ready), options) if ready else {}
    for name, outcome in outcomes.items():
        if isinstance(outcome, AgenthomeError):
            yield ready[name], outcome
        else:  # If it was cancelled while it waited for its turn, the land saw no task.
            summary = f"{outcome.branch} is now at {outcome.after[:10]}"
            evidence = outcome.evidence if outcome.paths else None
            close.mark_landed(context, ready[name].task, name, outcome.after, summary, evidence)


def _submit(workers: Sequence[Worker]) -> _Failures:
    from agenthome.landing.remote import submit

    for worker in filter(_is_as_verified, workers):
        limits, earlier = worker.limits, submissions.of_attempt(worker.context, worker.attempt)
        is_turned_off = earlier and earlier.auto_merge and not earlier.active_auto_merge
        merges = limits.auto_merge and not is_turned_off
        options = submit.SubmitOptions(
            auto_merge=merges, no_check=limits.no_check, prove=not limits.no_check
        )
        try:
            sent = submit.submit(worker.context, worker.name, options)
        except AgenthomeError as error:
            yield worker, error
        else:
            worker.wait_for(Wait.MERGE)
            where = sent.pull_request.url if sent.pull_request else sent.branch
            worker.tell(f"submitted as {where}" + ", to merge once CI passes" * merges)


def _is_as_verified(worker: Worker) -> bool:
    """If someone has moved the branch, as `lease reset` does, the attempt is judged again."""
    attempt = worker.latest()
    agent = task_store.agent_of(worker.context, attempt)
    if agent and attempt.verdict and not attempt.end:
        tip = refs.tip(agent.repo, agent.checkout.branch)
        if tip and tip == attempt.verdict.commit:
            return True
    worker.wait_for(Wait.PLACE)
    return False
