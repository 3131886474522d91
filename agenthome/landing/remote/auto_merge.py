"""Getting a pull request merged once the forge's rules are met.

The forge is asked to do that. Where it will not, or has no rule to wait for, `pull` does it.
The callers of `advance` hold the agent's lock.
"""

import time
from dataclasses import replace

from agenthome.errors import FailedError, Fault, InputError
from agenthome.git import upstream
from agenthome.landing.remote import pull_request, unwanted
from agenthome.landing.remote.forge import connect
from agenthome.landing.remote.forge.base import BEHIND, STRATEGIES, ForgeClient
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


def require_forge(forge: object, remote: str) -> None:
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
    """Take the next step towards the merge, and save what came of it."""
    wish, forge, pull = submission.active_auto_merge, status.forge, status.pull
    if wish is None or pull.outcome != "open":
        return submission
    if wish.head != pull.head.sha:
        wish = AutoMerge(wish.state, pull.head.sha, time.time())
    if why := unwanted.why(context, submission) or _why_not_yet(status, submission):
        wish = _withdrawn(forge, pull, wish).blocked(why)
    elif not status.gaps.errors:
        if wish.state == "to_schedule":
            # After a kill, we must know that the forge may have it scheduled.
            submissions.save(context, submission.replace(auto_merge=wish.replace(state="ours")))
            wish = _scheduled(context, forge, pull, wish)
        wish = _merge_if_ready(context, status, wish)
    return submissions.save(context, submission.replace(auto_merge=wish))


def withdraw(context: Context, submission: Submission, why: str) -> None:
    """Take back the request to the forge. It is made again if `why` stops holding."""
    remote = upstream.require(context.git_config, context.main_branch).remote
    forge = pull_request.open_forge(context, connect.find(context, remote), submission)
    with locks.agent(context, submission.agent, "stopping the merge of"):
        submission = submissions.reload(context, submission)
        wish, known = submission.active_auto_merge, submission.pull_request
        if forge and wish and known:
            pull = forge.read(known.number)
            if pull.outcome == "merged":
                context.warn(f"{known.url} has been merged already. Run `agenthome pull`")
            wish = _withdrawn(forge, pull, wish).blocked(why)
            known = replace(known, blocked_by=why)
            submissions.save(context, submission.replace(auto_merge=wish, pull_request=known))


def _why_not_yet(status: PullStatus, submission: Submission) -> str | None:
    """The forge's rules may let it merge over a reviewer's objection."""
    if status.changes_requested:
        return "a reviewer has asked for changes"
    if any(key not in submission.reported for key in status.remarks):
        return "its agent has yet to see a review"
    return "it is a draft" if status.pull.draft else None


def _withdrawn(forge: ForgeClient, pull: Pull, wish: AutoMerge) -> AutoMerge:
    if wish.state != "to_schedule" and pull.outcome == "open":
        forge.cancel_merge(pull)
    return wish.replace(state="to_schedule")


def _scheduled(context: Context, forge: ForgeClient, pull: Pull, wish: AutoMerge) -> AutoMerge:
    try:
        is_scheduled = forge.schedule_merge(pull, _strategy(context, forge, pull))
        if is_scheduled is not False:
            return wish.replace(state="scheduled" if is_scheduled else "to_schedule").blocked(None)
        context.note(f"no rule holds {pull.html_url} back, so `pull` merges it once CI has passed")
    except FailedError as error:
        context.warn(
            f"the forge will not merge {pull.html_url} by itself ({_reason(error)}), "
            "so `agenthome pull` does that once its rules are met"
        )
    return wish.replace(state="ours").blocked(None)


def _merge_if_ready(context: Context, status: PullStatus, wish: AutoMerge) -> AutoMerge:
    """Also if it is scheduled: the forge never updates a branch, nor says why it waits."""
    forge, pull, ci = status.forge, status.pull, status.ci
    is_scheduled = wish.state == "scheduled"
    if ci.overall == "unknown" and not is_scheduled:
        return wish.blocked("CI's results cannot be read")
    has_settled = ci.has_required or time.time() > wish.since + SECONDS_FOR_CI_TO_START
    if ci.overall not in ("passed", "none") or not has_settled:
        return wish.blocked(None)
    if is_scheduled and wish.is_stuck(time.time()) and wish.pull_updated == pull.updated_at:
        return wish  # A hundred of them may wait for a review, and each try takes requests.
    try:
        if is_scheduled and not forge.is_merge_scheduled(pull):
            context.note(f"auto-merge was turned off for {pull.html_url}")
            return wish.replace(state="off")
        why = forge.merge(pull, _strategy(context, forge, pull))
        if why == BEHIND:
            forge.update_branch(pull)
            why = None
    except FailedError as error:
        if error.fault is Fault.PASSING:
            raise
        why = _reason(error)
    return wish.blocked(why).replace(pull_updated=pull.updated_at)


def _strategy(context: Context, forge: ForgeClient, pull: Pull) -> Strategy:
    """The project's own, if the forge allows it."""
    allowed = forge.strategies() - forge.rules(pull.base.ref).forbidden_strategies
    own = strategy.of(context)
    return next((one for one in (own, *STRATEGIES) if one in allowed), own)


def _reason(error: FailedError) -> str:
    return str(error.details.get("reason") or error.message)
