"""Choosing a task's branch on the remote, and pushing to it without losing anyone's commits."""

from dataclasses import replace

from agenthome.errors import FailedError, InputError, RefusedError
from agenthome.forge import transfer
from agenthome.git import refs
from agenthome.git.upstream import Upstream
from agenthome.landing.delivery import Delivery
from agenthome.state import base_branch, task_store
from agenthome.state.context import Context
from agenthome.tasks import submissions
from agenthome.tasks.submissions import Submission
from agenthome.util import files
from agenthome.util.text import slug


def choose(
    context: Context, upstream: Upstream, delivery: Delivery, wanted: str | None
) -> Submission:
    """The task's submission so far, or a new one. Nothing is saved."""
    record, task = delivery.agent, delivery.assignment.task if delivery.assignment else None
    task_id = task.id if task else None
    earlier = submissions.unlanded_for(context, record, task_id)
    if earlier and wanted in (None, earlier.branch):
        return earlier
    if earlier and earlier.is_open and earlier.pull_request:
        message = f"this work already has a pull request, from the branch '{earlier.branch}'"
        hint = "Leave out --branch. To start again, close that one and run `agenthome pull`."
        raise RefusedError("branch_exists", message, hint)
    unique = files.random_hex(3)
    words = (delivery.checkout.branch, slug(task.goal) if task else "", unique)
    branch = "-".join(filter(None, words)) if wanted is None else wanted
    _check_name(context, upstream, delivery, branch)
    new_id = earlier.id if earlier else unique
    return Submission(new_id, task_store.now(), record.name, record.id, task_id, branch)


def check_others_commits(
    context: Context, upstream: Upstream, delivery: Delivery, submission: Submission
) -> tuple[Submission, str | None]:
    """Refuse if a push would drop someone else's commits. Also returns the remote's tip."""
    name, branch = delivery.agent.name, submission.branch
    tip = transfer.fetch_branch(context, upstream, delivery.agent, branch)
    # Someone may have taken back an earlier push, so only what is still on the branch counts.
    others = [c for c in submission.others if tip and refs.is_ancestor(context.repo, c, tip)]
    others += [tip] if tip and tip not in (*submission.pushed, *others) else []
    submission = replace(submission, others=tuple(others))
    for other in others:
        if not refs.is_ancestor(context.repo, other, delivery.commit):
            raise RefusedError(
                "others_commits",
                f"{branch} on {upstream.remote} has commits by someone else, which {name} lacks",
                f"Nothing was pushed. Ask {name} to run `git merge {upstream.remote}/{branch}`, "
                "then submit again.",
            )
    return submission, tip


def push(
    context: Context,
    upstream: Upstream,
    delivery: Delivery,
    submission: Submission,
    tip: str | None,
) -> Submission:
    """`tip` is where the remote's branch was when it was checked."""
    record, commit, branch = delivery.agent, delivery.commit, submission.branch
    pushed = tuple(dict.fromkeys((*submission.pushed, commit)))
    submission = submissions.save(context, replace(submission, pushed=pushed))
    submissions.keep_commit(context, submission, commit)
    if tip != commit:
        transfer.push(context, upstream, record, branch, commit, tip)
        if transfer.remote_tip(context, upstream, record, branch) != commit:
            message = f"after the push, {branch} on {upstream.remote} is not at {commit[:10]}"
            hint = "Check that the remote fetches from where it pushes to, then submit again."
            raise FailedError("not_confirmed", message, hint)
    return submission


def _check_name(context: Context, upstream: Upstream, delivery: Delivery, branch: str) -> None:
    if not refs.is_branch_name(context.repo, branch):
        message = f"git does not allow a branch named '{branch}'"
        raise InputError("invalid_branch", message, "Check --branch.")
    bases = (context.main_branch, upstream.branch, *base_branch.branches(context, delivery.agent))
    if branch.lower() in map(str.lower, bases):
        message = f"'{branch}' is a branch that work starts from, so nothing is pushed to it"
        raise RefusedError("branch_exists", message, "Choose another with --branch.")
    for other in submissions.of_team(context):
        if other.branch == branch and other.is_open:
            message = f"'{branch}' has other work that {other.agent} submitted"
            raise RefusedError("branch_exists", message, "Choose another with --branch.")
