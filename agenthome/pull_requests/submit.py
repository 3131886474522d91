"""`submit`: check an agent's work against the remote's main, push it, and open a pull request.

Each step first looks at what the remote already has, so a submit that was killed needs no journal.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace

from agenthome.errors import AgenthomeError, FailedError, InputError, RefusedError
from agenthome.forge import connect, transfer
from agenthome.forge.base import Forge, Pull
from agenthome.git import merged_work, refs, trees, upstream
from agenthome.git.runner import git
from agenthome.git.upstream import Upstream
from agenthome.landing import candidate, gates, land, merge_check, send_back, sync
from agenthome.landing.candidate import Options
from agenthome.landing.delivery import Delivery, read_delivery
from agenthome.progress import Event
from agenthome.pull_requests import description, remote_branch, status
from agenthome.results.remotes import PullRequest, Submitted
from agenthome.state import events, permissions, task_store
from agenthome.state.agents import Record
from agenthome.state.context import Context
from agenthome.state.events import EventKind
from agenthome.state.permissions import Action
from agenthome.state.task_store import TaskState
from agenthome.tasks import submissions, task_state
from agenthome.tasks.submissions import Submission
from agenthome.util.text import count
from agenthome.workspace import health

# A forge updates a pull request in the background, some time after the push.
_CONFIRM_SECONDS = 30


def submit(
    context: Context, name: str, *, draft: bool, branch: str | None, dry_run: bool
) -> Submitted:
    permissions.require(context, Action.SUBMIT)
    name = health.load_healthy(context, name).name
    with nullcontext() if dry_run else land.turn(context, [name], "submitting"):
        context = context.reread()
        record = health.load_healthy(context, name)
        remote = upstream.require(context.git_config, context.main_branch)
        context = _fetch(context, remote, record)
        delivery = read_delivery(context, record)
        submission = remote_branch.choose(context, remote, delivery, branch)
        forge = _open_forge(context, remote, record, submission)
        pull = _existing_pull(forge, submission) if forge else None
        if pull and pull.outcome == "merged":
            return _already_merged(context, remote, delivery, submission, pull)
        if not dry_run:
            delivery = _without_squashed_commits(context, delivery)
        with _sending_failures_back(context, delivery, dry_run=dry_run):
            submission, tip = remote_branch.check_others_commits(
                context, remote, delivery, submission
            )
            _run_gates(context, delivery, dry_run=dry_run)
        if dry_run:
            return _result(remote, submission, delivery.commit)
        pushed = remote_branch.push(context, remote, delivery, submission, tip)
        if pull is None:  # A person may have to open it, and `pull` must then find it.
            pushed = _save_as_arrived(context, delivery, pushed)
        if forge:
            summary = _publish(context, forge, remote, delivery, pushed, pull, draft=draft)
            pushed = _save_as_arrived(context, delivery, replace(pushed, pull_request=summary))
        _mark_submitted(context, remote, record, pushed, is_news=pushed.commit != submission.commit)
        return _result(remote, pushed, delivery.commit)


def _fetch(context: Context, remote: Upstream, record: Record) -> Context:
    """Returns a context in which the remote's main stands for the local one."""
    local, fetched = context.main_tip(), transfer.fetch(context, remote, record)
    gates.require_usable_settings(context, local)
    # The gates' settings are read from the main checkout, so they must not be out of date.
    fork = refs.merge_base(context.repo, local, fetched) or local
    then, now = (gates.settings_in(context, commit).get("land") for commit in (fork, fetched))
    if then != now != context.project_settings.get("land"):
        message = f"{remote} has other [land] settings than {context.main_branch}"
        raise RefusedError("main_behind", message, "Run `agenthome pull`, then submit again.")
    return context.against_remote(str(remote), fetched)


def _open_forge(
    context: Context, remote: Upstream, record: Record, submission: Submission
) -> Forge | None:
    if site := connect.find(context, remote.remote):
        return connect.open_as(context, site, record)
    if submission.pull_request and context.settings.forge.kind != "none":
        raise connect.gone_error(submission.pull_request.url)
    return None


def _existing_pull(forge: Forge, submission: Submission) -> Pull | None:
    """One that was closed is left closed, and a new one takes its place."""
    found = status.find_pull(forge, submission)
    return forge.find(submission.branch) if found and found.outcome == "closed" else found


def _already_merged(
    context: Context, remote: Upstream, delivery: Delivery, submission: Submission, pull: Pull
) -> Submitted:
    if delivery.commit != submission.commit or submission.pull_request is None:
        message = f"{pull.html_url} was merged without {delivery.agent.name}'s newer commits"
        hint = "Run `agenthome pull`, then submit again to open a new pull request."
        raise RefusedError("already_merged", message, hint)
    context.note("its pull request has been merged: run `agenthome pull`", delivery.agent.name)
    merged = replace(submission, pull_request=replace(submission.pull_request, state="merged"))
    return _result(remote, merged, delivery.commit)


def _without_squashed_commits(context: Context, delivery: Delivery) -> Delivery:
    """A forge does not know that a commit was squashed, and would see a conflict with its copy."""
    repo, tip, main = context.repo, delivery.commit, context.main_tip()
    stand_in = merged_work.main_for(repo, tip, main)
    if (
        stand_in == main
        or refs.is_ancestor(repo, tip, stand_in)
        or trees.merge(repo, stand_in, tip).conflicts
    ):
        return delivery
    context.note(
        f"{context.main_name} has squashed some of its commits, so it is synced first",
        delivery.agent.name,
    )
    sync.merge_main(context, delivery.agent)
    return read_delivery(context, delivery.agent)


@contextmanager
def _sending_failures_back(
    context: Context, delivery: Delivery, *, dry_run: bool
) -> Iterator[None]:
    try:
        yield
    except AgenthomeError as error:
        if not dry_run:
            send_back.send_back(context, delivery, error)
        error.hint = error.hint.replace("Main is unchanged.", "Nothing was pushed.")
        if not refs.is_ancestor(context.repo, context.main_tip(), refs.HEADS + context.main_branch):
            context.note(
                f"{context.main_branch} is behind {context.main_name}: run `agenthome pull`"
            )
        raise


def _run_gates(context: Context, delivery: Delivery, *, dry_run: bool) -> None:
    main = context.main_tip()
    if merged_work.is_merged(context.repo, delivery.commit, main):
        message = f"{delivery.agent.name} has no work that {context.main_name} lacks"
        raise InputError("nothing_to_submit", message, "If it was merged, run `agenthome pull`.")
    _warn_of_unpushed_main(context, delivery)
    gates.check_delivery(context, delivery, dry_run=dry_run)
    merged = candidate.build(context, delivery, main, Options(check_only=True))
    gates.check_merge(context, merged)
    if context.settings.land.check.strip() and not dry_run:
        merge_check.clean_up(context, delivery.agent)
        merge_check.run(context, delivery.agent, merged.result, main)
        gates.check_for_rejection(context, delivery)


def _warn_of_unpushed_main(context: Context, delivery: Delivery) -> None:
    shared = refs.merge_base(context.repo, refs.HEADS + context.main_branch, delivery.commit)
    unpushed = (
        git(context.repo, "rev-list", f"{context.main_tip()}..{shared}", "--") if shared else None
    )
    if unpushed and unpushed.raw:
        commits = count(len(unpushed.lines), "commit")
        warning = (
            f"this also publishes {commits} from {context.main_branch}, not on {context.main_name}"
        )
        context.warn(warning, delivery.agent.name)


def _publish(
    context: Context,
    forge: Forge,
    remote: Upstream,
    delivery: Delivery,
    submission: Submission,
    pull: Pull | None,
    *,
    draft: bool,
) -> PullRequest:
    context.emit(Event("step", "open the pull request", delivery.agent.name))
    text = description.text(context, delivery)
    try:
        if pull is None:
            title = description.title(context, delivery)
            pull = forge.open(submission.branch, remote.branch, title, text, draft=draft)
        else:
            if draft and not pull.draft:
                context.warn("--draft applies only to a new pull request", delivery.agent.name)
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


def _save_as_arrived(context: Context, delivery: Delivery, submission: Submission) -> Submission:
    signal = delivery.assignment.signal if delivery.assignment else None
    arrived = replace(
        submission, commit=delivery.commit, allow=delivery.agent.task_allow, signal=signal
    )
    return submissions.save(context, arrived)


def _mark_submitted(
    context: Context, remote: Upstream, record: Record, submission: Submission, *, is_news: bool
) -> None:
    assignment = task_state.unclosed_assignment(context, record)
    if assignment and assignment.task.status != TaskState.SUBMITTED:
        task_store.save(context, record, replace(assignment.task, status=TaskState.SUBMITTED.value))
        is_news = True
    if is_news:
        pull_request = submission.pull_request
        where = pull_request.url if pull_request else f"{remote.remote}/{submission.branch}"
        events.append(context, EventKind.SUBMITTED, where, record, submission.task)


def _result(remote: Upstream, submission: Submission, commit: str) -> Submitted:
    agent, task, branch = submission.agent, submission.task, submission.branch
    return Submitted(agent, task, remote.remote, branch, commit, submission.pull_request)
