"""`submit`: put work through the gates against the remote's main, push it, and open a pull request.

Each step first looks at what the remote already has, so a submit that was killed needs no journal.
"""

from dataclasses import replace

from agenthome.agents.workspace import health
from agenthome.errors import AgenthomeError, InputError, RefusedError
from agenthome.git import merged_work, refs, trees, upstream
from agenthome.git.runner import git
from agenthome.git.upstream import Upstream
from agenthome.landing import gates, land, outcome, reopen, sync
from agenthome.landing.candidate import Candidate
from agenthome.landing.delivery import Delivery, LandOptions, read_delivery
from agenthome.landing.evidence import checks, note
from agenthome.landing.remote import auto_merge, pull_request, pull_status, remote_branch
from agenthome.landing.remote.forge import connect, transfer
from agenthome.landing.remote.forge.shapes import Head, Pull
from agenthome.landing.remote.pull_status import PullStatus
from agenthome.project import permissions
from agenthome.project.agent import Agent
from agenthome.project.config import settings
from agenthome.project.context import Context, RemoteMain
from agenthome.project.permissions import Permission
from agenthome.project.store import events, submissions, task_store
from agenthome.project.store.events import EventKind
from agenthome.project.store.submissions import AutoMerge, Submission
from agenthome.project.task import Task
from agenthome.results.remotes import Submitted
from agenthome.tasks import close
from agenthome.util.text import count
from agenthome.util.value import Value


class SubmitOptions(Value):
    draft: bool = False
    branch: str | None = None
    auto_merge: bool = False
    dry_run: bool = False
    no_check: bool = False
    prove: bool = False


def submit(context: Context, name: str, options: SubmitOptions) -> Submitted:
    permissions.require(context, Permission.SUBMIT)
    if options.draft and options.auto_merge:
        raise InputError("usage", "a draft cannot be merged", "Leave out --draft or --auto-merge.")
    name, dry_run = health.load_healthy(context, name).name, options.dry_run
    with land.turn(context, [name], "submitting", dry_run=dry_run) as context:
        agent = health.load_healthy(context, name)
        remote = upstream.require(context.git_config, agent.target_branch)
        if not dry_run:
            reopen.bring_back(agent)
        context = against_remote(context, agent.target_branch, remote, agent)
        checking = LandOptions(
            check_only=True, dry_run=dry_run, no_check=options.no_check, prove=options.prove
        )
        return _submit(read_delivery(agent.within(context), checking), remote, options)


def _submit(delivery: Delivery, remote: Upstream, options: SubmitOptions) -> Submitted:
    context = delivery.context
    before = remote_branch.choose(delivery, remote, options.branch)
    pushed_to = remote_branch.remote_of(context, remote, before)
    forge = connect.find(context, remote.remote)
    client = pull_request.open_forge(context, forge, before)
    if options.auto_merge:
        auto_merge.require_forge(forge, remote.remote)
    head = forge.head(before.remote, before.branch) if forge else Head(before.branch)
    pull = pull_request.find(client, head, before) if client else None
    if client and pull and pull.outcome == "closed":  # It stays closed, and another is opened.
        pull, before = client.find(head), before.replace(auto_merge=None)
    if pull and pull.outcome == "merged":
        return _already_merged(delivery, pushed_to, before, pull)
    if not options.dry_run:
        before = _forget_unfixed(delivery, before)
        delivery = _sync_if_squashed(delivery)
    try:
        submission, tip = remote_branch.check_others_commits(delivery, pushed_to, before)
        merged = _check(delivery)
    except AgenthomeError as error:
        _send_back(delivery, error)
        raise
    if not options.dry_run:
        submission = remote_branch.push(delivery, pushed_to, submission, tip)
        if (merged.commit, merged.evidence) != (before.commit, before.evidence):
            note.write(merged, merged.commit)
        submission, status = _with_work(merged, submission), None
        if pull is None:  # A person may have to open it, and `pull` must then find it.
            submissions.save(context, submission)
        if client:
            pull = pull_request.publish(
                client, head, remote.branch, merged, submission, pull, draft=options.draft
            )
            if options.auto_merge:
                submission = submission.replace(auto_merge=AutoMerge())
            status = pull_status.read(context, client, pull, submission)
            status.warn_of_gaps(context)
            submission = _with_status(context, submission, status)
        is_news = delivery.commit != before.commit
        _mark_submitted(delivery.agent, pushed_to, submission, is_news=is_news)
        if status and submission.active_auto_merge:
            submission = auto_merge.advance(context, status, submission)
            submission = _with_status(context, submission, status)
    result = _result(pushed_to, submission, delivery.commit)
    return replace(result, evidence=merged.evidence, why=merged.why or None)


def _with_status(context: Context, submission: Submission, status: PullStatus) -> Submission:
    return submissions.save(context, submission.replace(pull_request=status.summary(submission)))


def against_remote(context: Context, branch: str, remote: Upstream, agent: Agent | None) -> Context:
    """Fetch, and return a context in which the remote's branch stands for the local one."""
    local, fetched = context.main_tip(), transfer.fetch(context, remote, agent)
    gates.require_usable_settings(context, local)
    if branch == context.main_branch:
        _require_current_settings(context, remote, local, fetched)
    return context.against_remote(RemoteMain(branch, str(remote), fetched))


def _require_current_settings(context: Context, remote: Upstream, local: str, fetched: str) -> None:
    """The gates' settings are read from the main checkout, so they must not be out of date."""
    fork = refs.merge_base(context.repo, local, fetched) or local
    then, now = (settings.in_commit(context.repo, tip).get("land") for tip in (fork, fetched))
    if then != now != context.project_settings.get("land"):
        message = f"{remote} has other [land] settings than {context.main_branch}"
        raise RefusedError("main_behind", message, "Run `agenthome pull`, then submit again.")


def _already_merged(
    delivery: Delivery, remote: Upstream, submission: Submission, pull: Pull
) -> Submitted:
    if delivery.commit != submission.commit or submission.pull_request is None:
        message = f"{pull.html_url} was merged without {delivery.agent.name}'s newer commits"
        hint = "Run `agenthome pull`, then submit again to open a new pull request."
        raise RefusedError("already_merged", message, hint)
    delivery.agent.note("its pull request has been merged: run `agenthome pull`")
    merged = submission.replace(pull_request=replace(submission.pull_request, state="merged"))
    return _result(remote, merged, delivery.commit)


def _forget_unfixed(delivery: Delivery, submission: Submission) -> Submission:
    """Verifying takes the failure out of `TASK.md`. With no fix, `pull` must put it back."""
    assignment = delivery.assignment
    verdict = assignment.attempt.verdict if assignment else None
    if not (assignment and verdict and verdict.failure and submission.reported):
        return submission
    if (delivery.commit, assignment.signal) != (submission.commit, submission.signal):
        return submission
    warning = "it has not delivered since its work was sent back, so `pull` may send it back again"
    delivery.agent.warn(warning)
    return submissions.save(delivery.context, submission.replace(reported=()))


def _sync_if_squashed(delivery: Delivery) -> Delivery:
    """A forge does not know that a commit was squashed, and would see a conflict with its copy."""
    agent, tip, main = delivery.agent, delivery.commit, delivery.branch_tip()
    stand_in = merged_work.main_for(agent.repo, tip, main)
    is_partly_merged = stand_in != main and not refs.is_ancestor(agent.repo, tip, stand_in)
    if not is_partly_merged or trees.merge(agent.repo, stand_in, tip).conflicts:
        return delivery
    agent.note(f"{agent.target_name} has squashed some of its commits, so it is synced first")
    sync.catch_up(agent)
    return read_delivery(agent, delivery.options)


def _check(delivery: Delivery) -> Candidate:
    context, main = delivery.context, delivery.branch_tip()
    if merged_work.is_merged(context.repo, delivery.commit, main):
        message = f"{delivery.agent.name} has no work that {delivery.branch_name} lacks"
        raise InputError("nothing_to_submit", message, "If it was merged, run `agenthome pull`.")
    shared = refs.merge_base(context.repo, refs.HEADS + delivery.branch, delivery.commit)
    if unpushed := git(context.repo, "rev-list", f"{main}..{shared or main}", "--").lines:
        commits = f"{count(len(unpushed), 'commit')} from {delivery.branch}"
        delivery.agent.warn(f"this also publishes {commits}, not on {delivery.branch_name}")
    gates.check_delivery(delivery)
    merged = gates.check_merge(delivery, main)
    check = checks.command(context, no_check=delivery.options.no_check)
    return gates.check_tests([merged], check)[0]


def _send_back(delivery: Delivery, error: AgenthomeError) -> None:
    context = delivery.context
    if not delivery.options.dry_run:
        outcome.send_back(delivery, error)
    error.aftermath = "Nothing was pushed."
    if not refs.is_ancestor(context.repo, delivery.branch_tip(), refs.HEADS + delivery.branch):
        context.note(f"the local {delivery.branch} is behind: run `agenthome pull`")


def _with_work(merged: Candidate, submission: Submission) -> Submission:
    """Add the commit that has arrived, its evidence, and the tasks whose work it has."""
    agent, assignment, commit = merged.agent, merged.assignment, merged.commit
    if assignment:
        tasks = close.tasks_in(agent, assignment, commit, merged.main)
        *earlier, last = (task.id for task in tasks)
        submission = submission.replace(task=last, earlier_tasks=tuple(earlier))
    signal = assignment.signal if assignment else None
    fork = refs.merge_base(agent.repo, merged.main, commit)
    return submission.replace(
        commit=commit,
        signal=signal,
        evidence=merged.evidence,
        lands_on=agent.record.lands_on,
        merge_base=fork,
        is_sent_back=False,
    )


def _mark_submitted(
    agent: Agent, remote: Upstream, submission: Submission, *, is_news: bool
) -> None:
    opened = submission.pull_request

    def change(task: Task) -> Task:
        *before, last = task.attempt_by(agent.name).verdicts
        verdicts = (*before, last.replace(is_submitted=True))
        notes = {"submission": submission.id, "pull_request": opened}
        return task.with_attempt(agent.name, verdicts=verdicts, **notes)

    for task in submissions.tasks_of(agent.context, submission):
        if verdict := task.attempt_by(agent.name).verdict:
            is_news |= not verdict.is_submitted
            task_store.update(agent.context, task.id, change)
    if is_news:
        where = opened.url if opened else f"{remote.remote}/{submission.branch}"
        events.append_for(agent, EventKind.SUBMITTED, where, submission.task)


def _result(remote: Upstream, submission: Submission, commit: str) -> Submitted:
    agent, task, branch = submission.agent, submission.task, submission.branch
    return Submitted(agent, task, remote.remote, branch, commit, submission.pull_request)
