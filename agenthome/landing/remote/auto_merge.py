"""Getting a pull request merged once the forge's rules are met.

The forge is asked to do that. Where it will not, or has no rule to wait for, `pull` does it.
"""

import time
from dataclasses import replace

from agenthome.errors import FailedError, Fault, InputError, short_list
from agenthome.git import upstream
from agenthome.landing.remote import pull_request, remote_branch, unwanted
from agenthome.landing.remote.forge import connect
from agenthome.landing.remote.forge.base import BEHIND, STRATEGIES, ForgeClient
from agenthome.landing.remote.forge.connect import Forge
from agenthome.landing.remote.forge.gaps import unless_forbidden
from agenthome.landing.remote.forge.shapes import Pull
from agenthome.landing.remote.pull_status import PullStatus
from agenthome.project import strategy
from agenthome.project.context import Context
from agenthome.project.store import locks, submissions
from agenthome.project.store.submissions import AutoMerge, Submission
from agenthome.project.task import Attempt
from agenthome.results import Strategy

# With no required check, there is no list of the checks that are still to start.
SECONDS_FOR_CI_TO_START = 60


def require_forge(forge: Forge | None, remote: str) -> None:
    if forge is None:
        message = f"{remote} is on no known forge, so nothing would merge the work"
        hint = "Leave out --auto-merge or, for GitHub, Gitea or Forgejo, set [forge]."
        raise InputError("no_forge", message, hint)


def turn_on(context: Context, attempt: Attempt) -> None:
    """For work that was submitted earlier. If a person has turned it off, it stays off."""
    with locks.agent(context, attempt.agent, "scheduling the merge of"):
        submission = submissions.of_attempt(context, attempt)
        if submission and submission.auto_merge is None:
            submissions.save(context, submission.replace(auto_merge=AutoMerge()))


def advance(context: Context, status: PullStatus, submission: Submission) -> Submission:
    """Take the next step towards the merge, and save it. The caller holds the agent's lock."""
    auto, pull = submission.active_auto_merge, status.pull
    if auto is None or pull.outcome == "merged":
        return submission
    if pull.outcome == "closed":
        auto = _withdrawn(context, status.forge, pull, auto)
        return submissions.save(context, submission.replace(auto_merge=auto))
    if auto.head != pull.head.sha:
        auto = auto.replace(head=pull.head.sha, since=time.time()).blocked(None)
    if why := unwanted.why(context, submission) or _why_not_yet(status, submission):
        auto = _withdrawn(context, status.forge, pull, auto).blocked(why)
    elif not status.gaps.errors:
        was_scheduled = auto.state == "scheduled"
        if auto.state in ("unknown", "withdrawn"):
            # After a kill, we must know that the forge may have it scheduled.
            submissions.save(context, submission.replace(auto_merge=auto.replace(state="unknown")))
            auto = _scheduled(context, status, auto).blocked(None)
        if was_scheduled or auto.state == "declined":
            auto = _merge_if_ready(context, status, submission, auto)
    return submissions.save(context, submission.replace(auto_merge=auto))


def withdraw(context: Context, submission: Submission, why: str) -> None:
    """Take back the request to the forge. It is made again if `why` stops holding."""
    remote = upstream.require(context.git_config, context.main_branch).remote
    forge = pull_request.open_forge(context, connect.find(context, remote), submission)
    with locks.agent(context, submission.agent, "stopping the merge of"):
        submission = submissions.reload(context, submission)
        auto, known = submission.active_auto_merge, submission.pull_request
        if forge and auto and known:
            pull = pull_request.read(forge, submission, known)
            if pull.outcome == "merged":
                context.warn(f"{known.url} has been merged already. Run `agenthome pull`")
            auto = _withdrawn(context, forge, pull, auto).blocked(why)
            known = replace(known, auto_merge=False, blocked_by=why)
            submissions.save(context, submission.replace(auto_merge=auto, pull_request=known))


def _why_not_yet(status: PullStatus, submission: Submission) -> str | None:
    """The forge's rules may let it merge over a reviewer's objection."""
    if status.changes_requested:
        return "a reviewer has asked for changes"
    if any(key not in submission.reported for key in status.remarks):
        return "its agent has yet to see a review"
    return "it is a draft" if status.pull.draft else None


def _withdrawn(context: Context, forge: ForgeClient, pull: Pull, auto: AutoMerge) -> AutoMerge:
    if pull.outcome == "closed":
        with unless_forbidden():  # It may have been deleted.
            forge.cancel_merge(pull)  # Gitea would go on with the merge if it were reopened.
        return auto.replace(state="off")
    if auto.state == "withdrawn" or pull.outcome == "merged":
        return auto.replace(state="withdrawn")
    if not forge.cancel_merge(pull) and auto.state == "scheduled":
        return _turned_off(context, pull, auto)
    return auto.replace(state="withdrawn")


def _turned_off(context: Context, pull: Pull, auto: AutoMerge) -> AutoMerge:
    context.note(f"auto-merge was turned off for {pull.html_url}")
    return auto.replace(state="off")


def _scheduled(context: Context, status: PullStatus, auto: AutoMerge) -> AutoMerge:
    url = status.pull.html_url
    try:
        state = status.forge.schedule_merge(status.pull, _strategy(context, status))
    except FailedError as error:
        if error.fault is Fault.PASSING:
            context.warn(f"the next `pull` schedules the merge of {url}, since {error.message}")
            return auto.replace(state="unknown")
        context.warn(
            f"the forge will not merge {url} by itself ({_reason(error)}). Once its rules are met, "
            "`agenthome pull` merges it if you may, and otherwise a maintainer must"
        )
        return auto.replace(state="declined")
    if state == "declined":
        context.note(f"no rule holds {url} back, so `pull` merges it once CI has passed")
    return auto.replace(state=state)


def _merge_if_ready(
    context: Context, status: PullStatus, submission: Submission, auto: AutoMerge
) -> AutoMerge:
    """Also if it is scheduled: the forge never updates a branch, nor says why it waits."""
    forge, pull, ci = status.forge, status.pull, status.ci
    is_scheduled = auto.state == "scheduled"
    if not is_scheduled and (ci.overall == "unknown" or not status.has_all_reviews):
        return auto.blocked(f"{short_list(status.gaps)} cannot be read")
    if ci.stalled:
        return auto.blocked(f"{short_list(ci.stalled)} was cancelled, or waits for approval")
    has_settled = ci.has_required or time.time() > auto.since + SECONDS_FOR_CI_TO_START
    if ci.overall not in ("passed", "none") or not (has_settled and status.has_all_reviews):
        return auto.blocked(None)
    if is_scheduled and auto.is_stuck(time.time()) and auto.pull_updated == pull.updated_at:
        return auto  # A hundred of them may wait for a review, and each try takes requests.
    try:
        if is_scheduled and not forge.is_merge_scheduled(pull):
            return _turned_off(context, pull, auto)
        why = _merge(context, status, submission)
    except FailedError as error:
        if error.fault is Fault.PASSING:
            raise
        why = _reason(error)
    return auto.blocked(why).replace(pull_updated=pull.updated_at if why else None)


def _merge(context: Context, status: PullStatus, submission: Submission) -> str | None:
    """Returns what stands in the way, if anything."""
    if remote_branch.has_unchecked_commits(context, submission, status.pull.head.sha):
        return f"it has commits that {submission.agent} has not submitted"
    why = status.forge.merge(status.pull, _strategy(context, status))
    if why == BEHIND:
        status.forge.update_branch(status.pull)
        return None
    return why


def _strategy(context: Context, status: PullStatus) -> Strategy:
    """The project's own, if the forge allows it."""
    forge, own = status.forge, strategy.of(context)
    allowed = forge.strategies() - forge.rules(status.pull.base.ref).forbidden_strategies
    return next((one for one in (own, *STRATEGIES) if one in allowed), own)


def _reason(error: FailedError) -> str:
    return str(error.details.get("reason") or error.message)
