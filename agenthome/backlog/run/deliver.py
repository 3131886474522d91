"""Landing or submitting the verified attempts. Both return the errors that hold work up."""

from collections.abc import Sequence

from agenthome.backlog.run.worker import Worker
from agenthome.errors import AgenthomeError, Fault, RefusedError
from agenthome.git import refs
from agenthome.landing import land
from agenthome.landing.candidate import Options
from agenthome.landing.remote import submit
from agenthome.project.task import Wait
from agenthome.tasks import reports

Errors = dict[str, AgenthomeError]


def land_together(ready: Sequence[Worker]) -> Errors:
    hint = "Run with --submit, to update it."
    needs_submit = RefusedError("has_pull_request", "this work has a pull request", hint)
    errors: Errors = {worker.name: needs_submit for worker in ready if worker.attempt.fixes}
    ready = [worker for worker in ready if not worker.attempt.fixes and _is_as_verified(worker)]
    names = [worker.name for worker in ready]
    if not ready:
        return errors
    outcomes = land.land_each(ready[0].context, names, Options(no_check=ready[0].limits.no_check))
    for worker in ready:
        outcome = outcomes[worker.name]
        if isinstance(outcome, AgenthomeError):
            errors |= _fail_if_at_fault(worker, outcome)
    return errors


def submit_each(ready: Sequence[Worker]) -> Errors:
    errors: Errors = {}
    for worker in filter(_is_as_verified, ready):
        name = worker.name
        try:
            result = submit.submit(
                worker.context,
                name,
                draft=False,
                branch=None,
                dry_run=False,
                no_check=worker.limits.no_check,
            )
        except AgenthomeError as error:
            errors |= _fail_if_at_fault(worker, error)
            continue
        opened = result.pull_request
        worker.wait_for(Wait.MERGE)
        worker.tell(f"submitted as {opened.url if opened else result.branch}")
    return errors


def _is_as_verified(worker: Worker) -> bool:
    """If someone has moved the branch, as `lease reset` does, the attempt is judged again."""
    verdict = worker.latest().verdict
    report = reports.load(worker.context, worker.name, verdict.report if verdict else None)
    if report and report.branch and report.end == refs.tip(worker.context.repo, report.branch):
        return True
    worker.wait_for(Wait.PLACE)
    return False


def _fail_if_at_fault(worker: Worker, error: AgenthomeError) -> Errors:
    """A problem with main's checkout or the forge must not use up the backlog's attempts."""
    if error.code == "tests_changed":  # The next look sees that, and adds a reviewer.
        worker.tell(f"it needs a review, since {error.message}")
        return {}
    if error.fault is Fault.WORK:
        worker.fail_as_judged(error.message)
        return {}
    return {worker.name: error}
