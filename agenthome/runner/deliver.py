"""Landing or submitting the verified attempts. Both return the errors that hold work up."""

from collections.abc import Sequence

from agenthome.backlog.entry import Stage
from agenthome.errors import AgenthomeError, RefusedError
from agenthome.git import refs
from agenthome.landing import land, send_back
from agenthome.landing.candidate import Options
from agenthome.pull_requests import submit
from agenthome.runner.case import Case
from agenthome.tasks import reports

_AGENTS_FAULT = ("uncommitted", "off_branch", "carries_others_work", "nothing_to_submit")

Errors = dict[str, AgenthomeError]


def land_together(cases: Sequence[Case]) -> Errors:
    hint = "Run with --submit, to update it."
    needs_submit = RefusedError("has_pull_request", "this work has a pull request", hint)
    errors: Errors = {case.attempt.agent: needs_submit for case in cases if case.attempt.fixes}
    cases = [case for case in cases if not case.attempt.fixes and _is_as_verified(case)]
    names = [case.attempt.agent for case in cases]
    if not cases:
        return errors
    outcomes = land.land_each(cases[0].context, names, Options(no_check=cases[0].limits.no_check))
    for case in cases:
        outcome = outcomes[case.attempt.agent]
        if isinstance(outcome, AgenthomeError):
            errors |= _fail_if_at_fault(case, outcome)
        else:
            case.landed()
    return errors


def submit_each(cases: Sequence[Case]) -> Errors:
    errors: Errors = {}
    for case in filter(_is_as_verified, cases):
        name = case.attempt.agent
        try:
            result = submit.submit(
                case.context,
                name,
                draft=False,
                branch=None,
                dry_run=False,
                no_check=case.limits.no_check,
            )
        except AgenthomeError as error:
            errors |= _fail_if_at_fault(case, error)
            continue
        opened = result.pull_request
        case.advance(Stage.SUBMITTED, pull_request=opened)
        case.tell(f"submitted as {opened.url if opened else result.branch}")
    return errors


def _is_as_verified(case: Case) -> bool:
    """If someone has moved the branch, as `lease reset` does, the attempt is judged again."""
    report = reports.latest(case.context, case.attempt.agent, str(case.attempt.task))
    if report and report.branch and report.end == refs.tip(case.context.repo, report.branch):
        return True
    case.advance(Stage.WAITING)
    return False


def _fail_if_at_fault(case: Case, error: AgenthomeError) -> Errors:
    """A problem with main's checkout or the forge must not use up the backlog's attempts."""
    if error.code == "tests_changed":  # The next look sees that, and adds a reviewer.
        case.tell(f"it needs a review, since {error.message}")
        return {}
    if send_back.is_agents_to_fix(error) or error.code in _AGENTS_FAULT:
        case.fail_as_reported(error.message)
        return {}
    return {case.attempt.agent: error}
