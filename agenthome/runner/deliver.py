"""Landing or submitting the verified attempts. Both return the errors that hold work up."""

from collections.abc import Sequence

from agenthome.backlog.entry import Stage
from agenthome.errors import AgenthomeError
from agenthome.landing import land, send_back
from agenthome.landing.candidate import Options
from agenthome.pull_requests import submit
from agenthome.runner.case import Case

_AGENTS_FAULT = ("uncommitted", "off_branch", "carries_others_work", "nothing_to_submit")

Errors = dict[str, AgenthomeError]


def land_together(cases: Sequence[Case]) -> Errors:
    outcomes = land.land_each(cases[0].context, [case.attempt.agent for case in cases], Options())
    errors: Errors = {}
    for case in cases:
        outcome = outcomes[case.attempt.agent]
        if isinstance(outcome, AgenthomeError):
            errors |= _fail_if_at_fault(case, outcome)
        else:
            case.landed()
    return errors


def submit_each(cases: Sequence[Case]) -> Errors:
    errors: Errors = {}
    for case in cases:
        name = case.attempt.agent
        try:
            result = submit.submit(case.context, name, draft=False, branch=None, dry_run=False)
        except AgenthomeError as error:
            errors |= _fail_if_at_fault(case, error)
            continue
        opened = result.pull_request
        case.advance(Stage.SUBMITTED, pull_request=opened)
        case.tell(f"submitted as {opened.url if opened else result.branch}")
    return errors


def _fail_if_at_fault(case: Case, error: AgenthomeError) -> Errors:
    """A problem with main's checkout or the forge must not use up the backlog's attempts."""
    if send_back.is_agents_to_fix(error) or error.code in _AGENTS_FAULT:
        case.fail_as_reported(error.message)
        return {}
    return {case.attempt.agent: error}
