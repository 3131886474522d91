"""Choosing a task's branch on the remote, and pushing to it without losing anyone's commits."""

import hashlib
from pathlib import Path

from agenthome.errors import FailedError, Fault, InputError, RefusedError
from agenthome.git import refs, trees, upstream
from agenthome.git.runner import git
from agenthome.git.upstream import Upstream
from agenthome.landing.delivery import Delivery
from agenthome.landing.remote.forge import transfer
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store import submissions
from agenthome.project.store.submissions import Submission
from agenthome.results.tasks import Finding
from agenthome.util.text import now, slug


def choose(delivery: Delivery, remote: Upstream, wanted: str | None) -> Submission:
    """The task's submission so far, or a new one. Nothing is saved."""
    agent, task = delivery.agent, delivery.assignment.task if delivery.assignment else None
    task_id = task.id if task else None
    earlier = submissions.unlanded_for(agent, task_id)
    branches = (agent.checkout.branch, agent.target_branch)
    pushes_to = upstream.for_pushes(agent.context.git_config, remote, *branches).remote
    fork = None if pushes_to == remote.remote else pushes_to
    if earlier and wanted in (None, earlier.branch):  # A pull request cannot move to another repo.
        return earlier if earlier.is_open and earlier.pull_request else earlier.replace(remote=fork)
    if earlier and earlier.is_open and earlier.pull_request:
        message = f"this work already has a pull request, from the branch '{earlier.branch}'"
        hint = "Leave out --branch. To start again, close that one and run `agenthome pull`."
        raise RefusedError("branch_exists", message, hint)
    # The name is not random, so that a dry run gives the one that is used.
    seed = f"{agent.id} {len(submissions.of_agent(agent))}"
    unique = hashlib.sha256(seed.encode()).hexdigest()[:6]
    words = (agent.checkout.branch, slug(task.spec.goal) if task else "", unique)
    branch = "-".join(filter(None, words)) if wanted is None else wanted
    _check_name(agent, remote, branch)
    new_id = earlier.id if earlier else unique
    return Submission(new_id, now(), agent.name, agent.id, task_id, branch, remote=fork)


def remote_of(context: Context, followed: Upstream, submission: Submission) -> Upstream:
    """The remote that has the submission's branch. `followed` is where its base branch is."""
    if submission.remote and f"remote.{submission.remote}.url" not in context.git_config:
        message = f"{submission.branch} was pushed to the remote {submission.remote}, which is gone"
        hint = f"Add it again, with `git remote add {submission.remote} URL`."
        raise InputError("unknown_remote", message, hint)
    return followed.replace(remote=submission.remote or followed.remote)


def check_others_commits(
    delivery: Delivery, remote: Upstream, submission: Submission
) -> tuple[Submission, str | None]:
    """Refuse if a push would drop someone else's commits. Also returns the remote's tip."""
    name, repo, branch = delivery.agent.name, delivery.agent.repo, submission.branch
    tip = transfer.fetch_branch(delivery.context, remote, delivery.agent, branch)
    if tip is None:
        return submission.replace(others=()), None
    # Someone may have taken back an earlier push, so only what is still on the branch counts.
    others = [commit for commit in submission.others if refs.is_ancestor(repo, commit, tip)]
    theirs = before_updates(repo, submission, tip, delivery.branch_tip())
    if theirs not in (*submission.pushed, *others):
        others.append(theirs)
    if all(refs.is_ancestor(repo, other, delivery.commit) for other in others):
        return submission.replace(others=tuple(others)), tip
    message = f"{branch} on {remote.remote} has commits by someone else, which {name} lacks"
    if submission.commit is None:
        hint = f"Choose another --branch, or have {name} merge that one."
        raise RefusedError("others_commits", message, hint)
    command = catch_up_command(repo, remote, submission, tip)
    hint = f"{name} must run `{command}`."
    error = RefusedError("others_commits", message, hint, finding=others_finding(command))
    error.fault = Fault.WORK
    raise error


def has_unchecked_commits(context: Context, submission: Submission, head: str) -> bool:
    """Whether the remote branch has more than the submitted commit, and merges of its base."""
    if head == submission.commit:
        return False
    followed = upstream.require(context.git_config, submission.lands_on or context.main_branch)
    agent = submissions.live_agent(context, submission)
    base = transfer.fetch_branch(context, followed, agent, followed.branch)
    pushed_to = remote_of(context, followed, submission)
    transfer.fetch_branch(context, pushed_to, agent, submission.branch)
    if not (base and refs.resolve(context.repo, head)):
        return True
    return before_updates(context.repo, submission, head, base) != submission.commit


def before_updates(repo: Path, submission: Submission, tip: str, base: str) -> str:
    """`tip`, without the merges of `base` that "update branch" has put on top.

    Those have nobody's work in them, unless a conflict was resolved. `has_only_caught_up` compares
    only the final files, and so would pass over someone's commit that a later one undoes.
    """
    while tip not in submission.pushed:
        parents = git(repo, "rev-parse", f"{tip}^@").lines
        if len(parents) != 2 or not refs.is_ancestor(repo, parents[1], base):
            break
        if trees.merge(repo, parents[0], parents[1]) != trees.Merge(refs.tree_of(repo, tip), ()):
            break
        tip = parents[0]
    return tip


def catch_up_command(repo: Path, remote: Upstream, submission: Submission, tip: str) -> str:
    """A forge's "update by rebase" makes copies of our commits, which conflict in a merge."""
    is_rewritten = not refs.is_ancestor(repo, str(submission.commit), tip)
    return f"git {'rebase' if is_rewritten else 'merge'} {remote.remote}/{submission.branch}"


def others_finding(command: str) -> Finding:
    return Finding("branch", False, f"someone else has pushed to it; run `{command}`")


def push(
    delivery: Delivery, remote: Upstream, submission: Submission, tip: str | None
) -> Submission:
    """Push the delivery's commit. `tip` is where the remote's branch was when it was checked."""
    context, commit, branch = delivery.context, delivery.commit, submission.branch
    pushed = tuple(dict.fromkeys((*submission.pushed, commit)))
    submission = submissions.save(context, submission.replace(pushed=pushed))
    submissions.keep_commit(context, submission, commit)
    if tip != commit:
        transfer.push(context, remote, delivery.agent, branch, commit, tip)
        if transfer.remote_tip(context, remote, delivery.agent, branch) != commit:
            message = f"after the push, {branch} on {remote.remote} is not at {commit[:10]}"
            hint = (
                "Check that the remote fetches from where it pushes to, then submit again. "
                "A fork must be a remote of its own, in `remote.pushDefault`."
            )
            raise FailedError("not_confirmed", message, hint)
    return submission


def _check_name(agent: Agent, remote: Upstream, branch: str) -> None:
    if branch.startswith("refs/") or not refs.is_branch_name(agent.repo, branch):
        message = f"'{branch}' cannot be the name of a branch"
        raise InputError("invalid_branch", message, "Check --branch.")
    bases = (agent.context.main_branch, agent.target_branch, remote.branch, *agent.base_branches())
    if branch.lower() in map(str.lower, bases):
        message = f"'{branch}' is a branch that work starts from, so nothing is pushed to it"
        raise RefusedError("branch_exists", message, "Choose another with --branch.")
    for other in submissions.of_team(agent.context):
        if other.branch == branch and other.is_open:
            message = f"'{branch}' has other work that {other.agent} submitted"
            raise RefusedError("branch_exists", message, "Choose another with --branch.")
