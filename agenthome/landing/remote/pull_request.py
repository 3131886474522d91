"""A submission's pull request: finding it, and opening or updating it."""

import time

from agenthome.errors import AgenthomeError, FailedError
from agenthome.landing.candidate import Candidate
from agenthome.landing.remote import description
from agenthome.landing.remote.forge.base import ForgeClient
from agenthome.landing.remote.forge.connect import Forge
from agenthome.landing.remote.forge.shapes import Head, Pull, PullBranch
from agenthome.project.context import Context
from agenthome.project.store import submissions
from agenthome.project.store.submissions import Submission
from agenthome.results.pull_request import PullRequest

# A forge updates a pull request in the background, some time after the push.
_CONFIRM_SECONDS, _SECONDS_BETWEEN_READS = 30, 0.5


def open_forge(context: Context, forge: Forge | None, submission: Submission) -> ForgeClient | None:
    if forge:
        return forge.client(submissions.live_agent(context, submission) or context.caller.agent)
    # The remote had a forge before. An SSH host's forge that is down looks like none.
    if submission.pull_request and context.settings.forge.kind != "none":
        message = f"the forge that has {submission.pull_request.url} does not answer"
        raise FailedError("forge_down", message, "Run the same command again when it is up.")
    return None


def find(forge: ForgeClient, head: Head, submission: Submission) -> Pull | None:
    known = submission.pull_request
    return read(forge, submission, known) if known else forge.find(head)


def read(forge: ForgeClient, submission: Submission, known: PullRequest) -> Pull:
    """One that was deleted counts as closed."""
    try:
        return forge.read(known.number)
    except FailedError as error:
        if error.details.get("status") != 404 or not forge.can_read_pulls():
            raise
    branch = PullBranch(submission.branch, str(submission.commit))
    return Pull(known.number, known.url, "closed", branch, branch)


def publish(
    forge: ForgeClient,
    head: Head,
    base: str,
    work: Candidate,
    submission: Submission,
    pull: Pull | None,
    *,
    draft: bool,
) -> Pull:
    """Open a pull request or update `pull`, and confirm that it has the work's commit."""
    work.agent.announce("open the pull request")
    tasks = submissions.tasks_of(work.context, submission)
    text = description.text(work, tasks)
    try:
        if pull is None:
            title = description.title(work, tasks)
            pull = forge.open(head, base, title, text, draft=draft)
        else:
            if draft and not pull.draft:
                work.agent.warn("--draft applies only to a new pull request")
            # Read it again, since someone may have edited the text while the checks ran.
            body = forge.read(pull.number).body
            if (updated := description.updated(body, text)) != body:
                forge.edit(pull.number, body=updated)
        return read_back(forge, pull.number, work.commit)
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
