"""`submit`: check an agent's work against the remote's main, push it, and open a pull request.

Each step first looks at what the remote already has, so a submit that was killed needs no journal.
"""

from contextlib import nullcontext
from dataclasses import replace

from agenthome.agents.workspace import health
from agenthome.errors import RefusedError
from agenthome.git import upstream
from agenthome.git.upstream import Upstream
from agenthome.landing import land
from agenthome.landing.delivery import Delivery, read_delivery
from agenthome.landing.remote import publish, remote_branch, submit_checks
from agenthome.landing.remote.forge.base import Pull
from agenthome.project import permissions
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.permissions import Action
from agenthome.project.store import events, submissions, task_store
from agenthome.project.store.events import EventKind
from agenthome.project.store.submissions import Submission
from agenthome.project.task import Task
from agenthome.results.landing import Evidence
from agenthome.results.remotes import Submitted
from agenthome.tasks import close


def submit(
    context: Context, name: str, *, draft: bool, branch: str | None, dry_run: bool, no_check: bool
) -> Submitted:
    permissions.require(context, Action.SUBMIT)
    name = health.load_healthy(context, name).name
    with nullcontext() if dry_run else land.turn(context, [name], "submitting"):
        context = context.reread()
        agent = health.load_healthy(context, name)
        remote = upstream.require(context.git_config, context.main_branch)
        context = submit_checks.against_remote(remote, agent)
        agent = agent.within(context)
        delivery = read_delivery(agent)
        submission = remote_branch.choose(context, remote, delivery, branch)
        forge = publish.open_forge(remote, agent, submission)
        pull = publish.existing_pull(forge, submission) if forge else None
        if pull and pull.outcome == "merged":
            return _already_merged(context, remote, delivery, submission, pull)
        if not dry_run:
            submission = _forget_unfixed(context, delivery, submission)
            delivery = submit_checks.sync_if_squashed(context, delivery)
        with submit_checks.sending_failures_back(context, delivery, dry_run=dry_run):
            submission, tip = remote_branch.check_others_commits(
                context, remote, delivery, submission
            )
            check = submit_checks.run_gates(context, delivery, dry_run=dry_run, no_check=no_check)
        if dry_run:
            return _result(remote, submission, delivery.commit, check)
        pushed = remote_branch.push(context, remote, delivery, submission, tip)
        if pull is None:  # A person may have to open it, and `pull` must then find it.
            pushed = _save_as_arrived(context, delivery, pushed)
        if forge:
            summary = publish.open_or_update(
                context, forge, remote, delivery, pushed, pull, draft=draft, check=check
            )
            pushed = _save_as_arrived(context, delivery, pushed.replace(pull_request=summary))
        _mark_submitted(remote, agent, pushed, is_news=pushed.commit != submission.commit)
        return _result(remote, pushed, delivery.commit, check)


def _already_merged(
    context: Context, remote: Upstream, delivery: Delivery, submission: Submission, pull: Pull
) -> Submitted:
    if delivery.commit != submission.commit or submission.pull_request is None:
        message = f"{pull.html_url} was merged without {delivery.agent.name}'s newer commits"
        hint = "Run `agenthome pull`, then submit again to open a new pull request."
        raise RefusedError("already_merged", message, hint)
    delivery.agent.note("its pull request has been merged: run `agenthome pull`")
    merged = submission.replace(pull_request=replace(submission.pull_request, state="merged"))
    return _result(remote, merged, delivery.commit, "")


def _forget_unfixed(context: Context, delivery: Delivery, submission: Submission) -> Submission:
    """Verifying takes the failure out of `TASK.md`. With no fix, `pull` must put it back."""
    assignment = delivery.assignment
    verdict = assignment.attempt.verdict if assignment else None
    if not (assignment and verdict and verdict.failure and submission.reported):
        return submission
    if (delivery.commit, assignment.signal) != (submission.commit, submission.signal):
        return submission
    warning = "it has not delivered since its work was sent back, so `pull` may send it back again"
    delivery.agent.warn(warning)
    return submissions.save(context, submission.replace(reported=()))


def _save_as_arrived(context: Context, delivery: Delivery, submission: Submission) -> Submission:
    submission = submission.replace(commit=delivery.commit)
    if assignment := delivery.assignment:
        *earlier, last = close.tasks_in(
            delivery.agent, assignment, delivery.commit, context.main_tip()
        )
        ids = tuple(task.id for task in earlier)
        submission = submission.replace(signal=assignment.signal, task=last.id, earlier_tasks=ids)
    return submissions.save(context, submission)


def _mark_submitted(
    remote: Upstream, agent: Agent, submission: Submission, *, is_news: bool
) -> None:
    def change(task: Task) -> Task:
        *before, last = task.attempt_by(agent.name).verdicts
        verdicts = (*before, last.replace(is_submitted=True))
        notes = {"submission": submission.id, "pull_request": submission.pull_request}
        return task.with_attempt(agent.name, verdicts=verdicts, **notes)

    for task in submissions.tasks_of(agent.context, submission):
        is_news |= task_store.update(agent.context, task.id, change) != task
    if is_news:
        pull_request = submission.pull_request
        where = pull_request.url if pull_request else f"{remote.remote}/{submission.branch}"
        events.append_for(agent, EventKind.SUBMITTED, where, submission.task)


def _result(remote: Upstream, submission: Submission, commit: str, check: str) -> Submitted:
    agent, task, branch = submission.agent, submission.task, submission.branch
    pull = submission.pull_request
    evidence: Evidence = "tested" if check else "untested"
    return Submitted(agent, task, remote.remote, branch, commit, pull, evidence)
