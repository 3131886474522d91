"""Keeping the forge from merging work that was cancelled, dropped, rejected or sent back."""

from itertools import takewhile

from agenthome.errors import AgenthomeError, disk_errors
from agenthome.project.context import Context
from agenthome.project.store import reviews, submissions, task_store
from agenthome.project.store.submissions import AutoMerge, Submission

_SENT_BACK = "its work was sent back, and is not submitted again yet"


def why(context: Context, submission: Submission) -> str | None:
    auto, agent = submission.auto_merge or AutoMerge(), submissions.live_agent(context, submission)
    ids = filter(None, (*submission.earlier_tasks, submission.task))
    for task in filter(None, (task_store.find(context, task_id) for task_id in ids)):
        attempt = task.attempt_by(submission.agent)
        if attempt.end and not attempt.has_succeeded:
            is_restored = task.is_open(attempt, is_live=agent is not None)
            if not (is_restored and auto.asked > attempt.end.time):
                return "its task was given up"
        since = takewhile(lambda verdict: not verdict.is_submitted, reversed(attempt.verdicts))
        if any(verdict.failure for verdict in since):
            return _SENT_BACK
    if submission.is_sent_back:
        return _SENT_BACK
    if agent is None:  # Its reviews have gone with it, so a rejection would look lifted.
        return auto.blocked_by if auto.state == "withdrawn" and not submission.task else None
    rejection = reviews.rejection(agent, str(submission.commit))
    return rejection.finding.detail if rejection else None


def keep_from_merging(context: Context) -> None:
    """Call this after anything that can make submitted work unwanted."""
    for submission in submissions.of_team(context):
        auto, known = submission.active_auto_merge, submission.pull_request
        is_live = auto and auto.state != "withdrawn" and not submission.landed
        if known and is_live and (reason := why(context, submission)):
            from agenthome.landing.remote import auto_merge  # It is slow to import.

            try:
                with disk_errors():
                    auto_merge.withdraw(context, submission, reason)
            except AgenthomeError as error:
                context.warn(
                    f"{known.url} may still be merged, since {error.message}. "
                    "Turn off its auto-merge on the forge, or run `agenthome pull`"
                )
