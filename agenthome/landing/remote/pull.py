"""`pull`: bring main up to date with the remote, and act on what became of submitted work."""

from contextlib import nullcontext, suppress
from functools import cache

from agenthome.errors import AgenthomeError, FailedError, RefusedError, combined, disk_errors
from agenthome.git import merged_work, refs, upstream
from agenthome.git.upstream import Upstream
from agenthome.landing import land, main_checkout
from agenthome.landing.remote import follow_up, status
from agenthome.landing.remote.forge import connect, transfer
from agenthome.landing.remote.status import Status
from agenthome.project import permissions
from agenthome.project.context import Context
from agenthome.project.permissions import Action
from agenthome.project.store import events, submissions, task_store
from agenthome.project.store.events import EventKind
from agenthome.project.store.submissions import Submission
from agenthome.results.progress import Event
from agenthome.results.remotes import Pulled
from agenthome.util.text import count

Errors = dict[str, AgenthomeError]


def pull(context: Context, *, dry_run: bool) -> Pulled:
    """A pull request that cannot be read does not stop main from moving, nor the others."""
    permissions.require(context, Action.PULL)
    remote = upstream.require(context.git_config, context.main_branch)
    followed = [s for s in submissions.of_team(context) if _is_followed(context, s)]
    # Ask the forge first. Then the fetch has every merge that the forge spoke of.
    statuses, errors = _ask_forge(context, remote, followed)
    fetched = _fetch(context, remote)
    try:
        before, after = _fast_forward(context, remote, fetched, dry_run=dry_run)
    except RefusedError as error:
        if error.code == "overlap":  # The usual advice is to commit them, which main cannot take.
            error.hint = "Nothing changed. Stash those changes or move the files, then pull again."
        raise
    context = context.reread()
    tracked = []
    for submission in (s for s in followed if s.id in statuses):
        try:
            with disk_errors():
                news = follow_up.News(submission, statuses[submission.id], remote, fetched)
                tracked.append(follow_up.act_on(context, news, dry_run=dry_run))
        except AgenthomeError as error:
            errors[submission.agent] = error
    result = Pulled(context.main_branch, str(remote), before, after, tuple(tracked))
    if errors:
        failure = combined(errors, "follow the pull requests of", "failed", submitted=tracked)
        failure.details["done"] = result
        raise failure
    return result


def _fetch(context: Context, remote: Upstream) -> str:
    """With the caller's credentials or, on a machine where only agents have any, an agent's."""
    try:
        return transfer.fetch(context, remote, context.caller.agent)
    except FailedError:
        if agent := next((r for r in context.agents() if r.record.token_origin), None):
            with suppress(FailedError):
                return transfer.fetch(context, remote, agent)
        raise


def _is_followed(context: Context, submission: Submission) -> bool:
    """A closed pull request may be reopened, so it is followed until its agent moves on."""
    if submission.landed or not submission.commit or submissions.is_cancelled(context, submission):
        return False
    if submission.is_open:
        return True
    agent = submissions.live_agent(context, submission)
    latest = task_store.open_assignment(agent) if agent else None
    return latest is not None and submission.is_for(latest.task.id)


def _ask_forge(
    context: Context, remote: Upstream, followed: list[Submission]
) -> tuple[dict[str, Status | None], Errors]:
    """The status of each submission that could be read, or None if it has no pull request."""
    find_site = cache(lambda: connect.find(context, remote.remote))
    statuses: dict[str, Status | None] = {}
    errors: Errors = {}
    for submission in followed:
        context.emit(Event("step", f"read {submission.branch}", submission.agent))
        try:
            statuses[submission.id] = _read(context, find_site(), submission)
        except AgenthomeError as error:
            errors[submission.agent] = error
            if error.code in ("forge_down", "rate_limited"):  # More requests would not help.
                break
    return statuses, errors


def _read(context: Context, site: connect.Site | None, submission: Submission) -> Status | None:
    known = submission.pull_request
    if site is None:
        if known and context.settings.forge.kind != "none":
            raise connect.gone_error(known.url)
        return None
    agent = submissions.live_agent(context, submission) or context.caller.agent
    forge = connect.open_as(context, site, agent)
    found = status.find_pull(forge, submission)
    return status.read(context, forge, found) if found else None


def _fast_forward(
    context: Context, remote: Upstream, fetched: str, *, dry_run: bool
) -> tuple[str, str]:
    """Returns main's tip before and after."""
    branch = context.main_branch
    with nullcontext() if dry_run else land.turn(context, [], "pulling"):
        before = context.main_tip()
        ahead, behind = refs.distances(context.repo, [before], fetched)[before]
        if ahead and behind:
            raise _diverged(context, remote, fetched, ahead, behind)
        if ahead:
            context.note(f"{branch} has {count(ahead, 'commit')} that {remote} lacks")
        if not behind:
            return before, before
        if dry_run:
            main_checkout.require_no_overlap(context, before, fetched)
        elif main_checkout.advance(context, before, fetched, "agenthome pull"):
            summary = f"{branch} is now at {fetched[:10]}: {count(behind, 'commit')} from {remote}"
            events.append(context, EventKind.PULLED, summary)
        else:
            raise RefusedError("main_moving", f"{branch} has just moved", "Run this again.")
    return before, fetched


def _diverged(
    context: Context, remote: Upstream, fetched: str, ahead: int, behind: int
) -> RefusedError:
    branch = context.main_branch
    if merged_work.is_merged(context.repo, context.main_tip(), fetched):
        remedy = f"{remote} has the same work, so on {branch}, run `git reset --keep {remote}`."
    else:
        remedy = (
            f"If you may push {branch}, run `git rebase {remote}` on it. If not, keep those "
            f"commits with `git branch NAME`, then run `git reset --keep {remote}`."
        )
    message = (
        f"{branch} has diverged from {remote}: "
        f"it has {count(ahead, 'commit')} of its own, and lacks {behind}"
    )
    return RefusedError(
        "diverged", message, f"Nothing changed. {remedy}", ahead=ahead, behind=behind
    )
