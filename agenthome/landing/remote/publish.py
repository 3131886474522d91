"""Opening or updating a pull request, and reading it back."""

import time

from agenthome.errors import AgenthomeError, FailedError
from agenthome.git.upstream import Upstream
from agenthome.landing.delivery import Delivery
from agenthome.landing.remote import description, status
from agenthome.landing.remote.forge import connect
from agenthome.landing.remote.forge.base import Forge, Pull
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store.submissions import Submission
from agenthome.results.remotes import PullRequest

# A forge updates a pull request in the background, some time after the push.
_CONFIRM_SECONDS = 30


def open_forge(remote: Upstream, agent: Agent, submission: Submission) -> Forge | None:
    if site := connect.find(agent.context, remote.remote):
        return connect.open_as(agent.context, site, agent)
    if submission.pull_request and agent.context.settings.forge.kind != "none":
        raise connect.gone_error(submission.pull_request.url)
    return None


def existing_pull(forge: Forge, submission: Submission) -> Pull | None:
    """One that was closed is left closed, and a new one takes its place."""
    found = status.find_pull(forge, submission)
    return forge.find(submission.branch) if found and found.outcome == "closed" else found


def open_or_update(
    context: Context,
    forge: Forge,
    remote: Upstream,
    delivery: Delivery,
    submission: Submission,
    pull: Pull | None,
    *,
    draft: bool,
    check: str,
) -> PullRequest:
    delivery.agent.announce("open the pull request")
    text = description.text(context, delivery, check)
    try:
        if pull is None:
            title = description.title(context, delivery)
            pull = forge.open(submission.branch, remote.branch, title, text, draft=draft)
        else:
            if draft and not pull.draft:
                delivery.agent.warn("--draft applies only to a new pull request")
            # Read it again, since someone may have edited the text while the checks ran.
            body = forge.read(pull.number).body
            if (updated := description.updated(body, text)) != body:
                forge.edit(pull.number, body=updated)
        return status.read(context, forge, _read_back(forge, pull.number, delivery.commit)).summary
    except AgenthomeError as error:
        state = "its pull request is not confirmed" if pull else "no pull request was opened"
        error.aftermath = f"The branch {submission.branch} was pushed, but {state}."
        error.details |= {"branch": submission.branch, "commit": delivery.commit}
        raise


def _read_back(forge: Forge, number: int, commit: str) -> Pull:
    deadline = time.monotonic() + _CONFIRM_SECONDS
    while (pull := forge.read(number)).outcome == "open" and time.monotonic() < deadline:
        if pull.head.sha == commit:
            return pull
        time.sleep(1)
    message = (
        f"{pull.html_url} is {pull.outcome} at {pull.head.sha[:10]}, not open at {commit[:10]}"
    )
    raise FailedError("not_confirmed", message, "Run `agenthome pull`, then submit again.")
