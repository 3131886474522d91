"""Reading a pull request's state from the forge, with the reasons to send it back."""

from typing import Literal

from agenthome.errors import FailedError
from agenthome.landing.remote.forge.base import Check, Forge, Pull, Side
from agenthome.project.context import Context
from agenthome.project.store.submissions import Submission
from agenthome.results.remotes import PullRequest
from agenthome.results.tasks import Finding
from agenthome.util.text import cut
from agenthome.util.value import Value

_MAX_QUOTED = 10_000


class Status(Value):
    pull: Pull
    summary: PullRequest
    failures: dict[str, Finding]
    """By a key that is the same each time that the same failure is read."""


def find_pull(forge: Forge, submission: Submission) -> Pull | None:
    """A pull request that was deleted counts as closed."""
    known = submission.pull_request
    if known is None:
        return forge.find(submission.branch)
    try:
        return forge.read(known.number)
    except FailedError as error:
        if error.details.get("status") != 404 or not forge.can_read_pulls():
            raise
    side = Side(submission.branch, str(submission.commit))
    return Pull(known.number, known.url, "closed", side, side)


def read(context: Context, forge: Forge, pull: Pull) -> Status:
    is_open = pull.outcome == "open"
    checks = _read_checks(context, forge, pull)
    requests = forge.change_requests(pull.number) if is_open else []
    failures = {
        f"check {pull.head.sha} {check.name}": _finding(
            "CI", f"{cut(check.name, 100)} failed on {pull.head.sha[:10]}", check.details
        )
        for check in checks or ()
        if check.result == "failed"
    }
    failures |= {
        f"review {request.id}": _finding(
            "review", f"{request.reviewer} asked for changes", request.text
        )
        for request in requests
    }
    summary = PullRequest(
        pull.number, pull.html_url, pull.outcome, _overall(checks), pull.draft, bool(requests)
    )
    return Status(pull, summary, failures)


def _read_checks(context: Context, forge: Forge, pull: Pull) -> list[Check] | None:
    try:
        return forge.checks(pull.head.sha)
    except FailedError as error:
        if error.code != "no_permission":  # On GitHub, checks need a permission of their own.
            raise
        context.warn(f"CI results cannot be read: {error.message}. {error.hint}")
        return None


def _overall(
    checks: list[Check] | None,
) -> Literal["none", "pending", "passed", "failed", "unknown"]:
    if checks is None:
        return "unknown"
    results = {check.result for check in checks}
    return next((r for r in ("failed", "pending", "passed") if r in results), "none")


def _finding(subject: str, detail: str, outside_text: str) -> Finding:
    return Finding(subject, False, detail, cut(outside_text.replace("\r\n", "\n"), _MAX_QUOTED))
