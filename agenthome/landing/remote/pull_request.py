"""A submission's pull request: opening or updating it, and reading its state from the forge."""

import time
from typing import Literal

from agenthome.errors import AgenthomeError, FailedError
from agenthome.git.upstream import Upstream
from agenthome.landing.candidate import Candidate
from agenthome.landing.remote import description
from agenthome.landing.remote.forge import connect
from agenthome.landing.remote.forge.base import ForgeClient, Pull, PullBranch
from agenthome.project.context import Context
from agenthome.project.store import submissions
from agenthome.project.store.submissions import Submission
from agenthome.results.pull_request import PullRequest
from agenthome.results.tasks import Finding
from agenthome.util.text import cut
from agenthome.util.value import Value

# A forge updates a pull request in the background, some time after the push.
_CONFIRM_SECONDS, _SECONDS_BETWEEN_READS = 30, 0.5
_MAX_QUOTED = 10_000


class PullStatus(Value):
    pull: Pull
    summary: PullRequest
    failures: dict[str, Finding]
    """The reasons to send it back, by a key that is the same each time that one is read."""


def open_forge(
    context: Context, location: connect.ForgeLocation | None, submission: Submission
) -> ForgeClient | None:
    if location:
        agent = submissions.live_agent(context, submission) or context.caller.agent
        return connect.open_as(context, location, agent)
    # The remote had a forge before. An SSH host's forge that is down looks like none.
    if submission.pull_request and context.settings.forge.kind != "none":
        message = f"the forge that has {submission.pull_request.url} does not answer"
        raise FailedError("forge_down", message, "Run the same command again when it is up.")
    return None


def find(forge: ForgeClient, submission: Submission) -> Pull | None:
    """The submission's pull request. One that was deleted counts as closed."""
    known = submission.pull_request
    if known is None:
        return forge.find(submission.branch)
    try:
        return forge.read(known.number)
    except FailedError as error:
        if error.details.get("status") != 404 or not forge.can_read_pulls():
            raise
    branch = PullBranch(submission.branch, str(submission.commit))
    return Pull(known.number, known.url, "closed", branch, branch)


def publish(
    forge: ForgeClient,
    remote: Upstream,
    work: Candidate,
    submission: Submission,
    pull: Pull | None,
    *,
    draft: bool,
) -> PullRequest:
    """Open a pull request or update `pull`, and confirm that it has the work's commit."""
    work.agent.announce("open the pull request")
    tasks = submissions.tasks_of(work.context, submission)
    text = description.text(work, tasks)
    try:
        if pull is None:
            title = description.title(work, tasks)
            pull = forge.open(submission.branch, remote.branch, title, text, draft=draft)
        else:
            if draft and not pull.draft:
                work.agent.warn("--draft applies only to a new pull request")
            # Read it again, since someone may have edited the text while the checks ran.
            body = forge.read(pull.number).body
            if (updated := description.updated(body, text)) != body:
                forge.edit(pull.number, body=updated)
        return status(work.context, forge, read_back(forge, pull.number, work.commit)).summary
    except AgenthomeError as error:
        state = "its pull request is not confirmed" if pull else "no pull request was opened"
        error.aftermath = f"The branch {submission.branch} was pushed, but {state}."
        error.details |= {"branch": submission.branch, "commit": work.commit}
        raise


def read_back(forge: ForgeClient, number: int, commit: str) -> Pull:
    deadline = time.monotonic() + _CONFIRM_SECONDS
    while (pull := forge.read(number)).outcome == "open" and time.monotonic() < deadline:
        if pull.head.sha == commit:
            return pull
        time.sleep(_SECONDS_BETWEEN_READS)
    found = f"{pull.outcome} at {pull.head.sha[:10]}"
    message = f"{pull.html_url} is {found}, not open at {commit[:10]}"
    raise FailedError("not_confirmed", message, "Run `agenthome pull`, then submit again.")


def status(context: Context, forge: ForgeClient, pull: Pull) -> PullStatus:
    commit, failures = pull.head.sha, {}
    overall: Literal["none", "pending", "passed", "failed", "unknown"]
    try:
        checks = forge.checks(commit)
        results = {check.result for check in checks}
        overall = next((r for r in ("failed", "pending", "passed") if r in results), "none")
    except FailedError as error:
        if error.code != "no_permission":  # On GitHub, checks need a permission of their own.
            raise
        context.warn(f"CI results cannot be read: {error.with_hint}")
        checks, overall = [], "unknown"
    for check in checks:
        if check.result == "failed":
            detail = f"{cut(check.name, 100)} failed on {commit[:10]}"
            failures[f"check {commit} {check.name}"] = _finding("CI", detail, check.details)
    requests = forge.change_requests(pull.number) if pull.outcome == "open" else {}
    for review, text in requests.items():
        detail = f"{review.reviewer} asked for changes"
        failures[f"review {review.id}"] = _finding("review", detail, text)
    summary = PullRequest(
        pull.number, pull.html_url, pull.outcome, overall, pull.draft, bool(requests)
    )
    return PullStatus(pull, summary, failures)


def _finding(subject: str, detail: str, outside_text: str) -> Finding:
    return Finding(subject, False, detail, cut(outside_text.replace("\r\n", "\n"), _MAX_QUOTED))
