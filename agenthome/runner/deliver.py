"""Landing or submitting the verified attempts."""

from collections.abc import Sequence

from agenthome.backlog.entry import Attempt, Entry, Stage
from agenthome.errors import AgenthomeError, CheckError
from agenthome.landing import land
from agenthome.landing.candidate import Options
from agenthome.pull_requests import submit
from agenthome.runner import judge, progress
from agenthome.state.context import Context

_AGENTS_FAULT = ("uncommitted", "off_branch", "carries_others_work", "nothing_to_submit")

Verified = Sequence[tuple[Entry, Attempt]]
Errors = dict[str, AgenthomeError]


def land_together(context: Context, verified: Verified) -> Errors:
    """Returns the errors that are no fault of the work, by agent."""
    outcomes = land.land_each(context, [attempt.agent for _, attempt in verified], Options())
    errors: Errors = {}
    for entry, attempt in verified:
        outcome = outcomes[attempt.agent]
        if isinstance(outcome, AgenthomeError):
            errors |= _fail_if_at_fault(context, entry, attempt, outcome)
        else:
            progress.landed(context, entry, attempt)
    return errors


def submit_each(context: Context, verified: Verified) -> Errors:
    errors: Errors = {}
    for entry, attempt in verified:
        try:
            result = submit.submit(context, attempt.agent, draft=False, branch=None, dry_run=False)
        except AgenthomeError as error:
            errors |= _fail_if_at_fault(context, entry, attempt, error)
            continue
        pull_request = result.pull_request
        progress.advance(context, entry, attempt, Stage.SUBMITTED, pull_request=pull_request)
        where = pull_request.url if pull_request else f"{result.branch}, with no pull request"
        progress.tell(context, entry, f"submitted as {where}", attempt.agent)
    return errors


def _fail_if_at_fault(
    context: Context, entry: Entry, attempt: Attempt, error: AgenthomeError
) -> Errors:
    """A problem with main's checkout or the forge must not use up the backlog's attempts."""
    has_failed_gate = isinstance(error, CheckError) and error.code != "review_required"
    if has_failed_gate or error.code in _AGENTS_FAULT:
        judge.fail_with_report(context, entry, attempt, error.message)
        return {}
    return {attempt.agent: error}
