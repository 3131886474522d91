"""`pull`: bring main up to date with the remote, and act on what became of submitted work."""

from collections.abc import Iterable
from contextlib import suppress

from agenthome.errors import AgenthomeError, FailedError, RefusedError, collecting, combined
from agenthome.git import merged_work, refs, upstream
from agenthome.git.upstream import Upstream
from agenthome.landing import land, main_checkout, revert
from agenthome.landing.commits import signature
from agenthome.landing.remote import follow_up, unwanted
from agenthome.landing.remote.forge import transfer
from agenthome.landing.remote.poll import Poll
from agenthome.project import permissions
from agenthome.project.context import Context
from agenthome.project.permissions import Permission
from agenthome.project.store import events, lands
from agenthome.project.store.events import EventKind
from agenthome.project.store.submissions import Submission
from agenthome.results.remotes import Pulled
from agenthome.util.text import count


def pull(context: Context, *, dry_run: bool, poll: Poll | None = None) -> Pulled:
    """A pull request that cannot be read does not stop main from moving, nor the others.

    A caller that pulls again and again passes a new `poll`, which then says when it may.
    """
    permissions.require(context, Permission.PULL)
    if not dry_run:
        main_checkout.recover_unless_running(context)
        unwanted.keep_from_merging(context)  # Before anything that can refuse.
    remote = upstream.require(context.git_config, context.main_branch)
    # Ask the forge first. Then the fetch has every merge that the forge spoke of.
    poll = poll or Poll(context)
    poll.run(dry_run=dry_run)
    statuses, errors = poll.statuses, poll.errors
    tips = {context.main_branch: _fetch(context, remote)}
    try:
        before, after = _fast_forward(
            context, context.main_branch, remote, tips[context.main_branch], dry_run=dry_run
        )
    except RefusedError as error:
        if error.code == "overlap":  # The usual advice is to commit them, which main cannot take.
            error.hint = "No file changed. Stash those changes or move the files, then pull again."
        raise
    context, tracked = context.reread(), []
    tips |= _pull_other_branches(context, statuses, dry_run=dry_run)
    for submission, status in statuses.items():
        branch = submission.lands_on or context.main_branch
        if branch in tips:
            with collecting(errors, submission.agent):
                theirs = upstream.require(context.git_config, branch)
                main = tips[branch]
                tracked.append(follow_up.act_on(context, theirs, main, submission, status, dry_run))
    if not dry_run:
        unwanted.keep_from_merging(context)
        revert.finish_all(context)
    result = Pulled(context.main_branch, str(remote), before, after, tuple(tracked))
    if errors:
        failed = list(errors.items())
        failure = combined(failed, "follow the pull requests of", "failed", submitted=tracked)
        failure.details["done"] = result
        raise failure
    return result


def _pull_other_branches(
    context: Context, followed: Iterable[Submission], *, dry_run: bool
) -> dict[str, str]:
    """Do for each other branch that work lands on what was done for main. Returns their tips."""
    wanted = [submission.lands_on for submission in followed]
    wanted += (agent.record.lands_on for agent in context.agents())
    wanted += (r.land.branch for r in lands.reverts(context) if not r.undone_at)
    tips = {}
    for branch in sorted(set(filter(None, wanted)) - {context.main_branch}):
        remote = upstream.require(context.git_config, branch)
        try:
            tip = transfer.fetch_branch(context, remote, context.caller.agent, remote.branch)
            if tip:
                tips[branch] = tip
                before, after = _fast_forward(context, branch, remote, tip, dry_run=dry_run)
                if before != after:
                    context.note(f"{branch} {'would move' if dry_run else 'moved'} to {remote} too")
        except AgenthomeError as error:
            context.warn(f"{branch} was not updated: {error.with_hint}")
    return tips


def _fetch(context: Context, remote: Upstream) -> str:
    """Use the caller's credentials or, on a machine where only agents have any, an agent's."""
    try:
        return transfer.fetch(context, remote, context.caller.agent)
    except FailedError:
        with_token = [agent for agent in context.agents() if agent.record.token_origin]
        if with_token:
            with suppress(FailedError):
                return transfer.fetch(context, remote, with_token[0])
        raise


def _fast_forward(
    context: Context, branch: str, remote: Upstream, fetched: str, *, dry_run: bool
) -> tuple[str, str]:
    """Returns the branch's tip before and after."""
    with land.turn(context, [], "pulling", dry_run=dry_run):
        before = context.tip_of(branch)
        ahead, behind = refs.distances(context.repo, [before], fetched)[before]
        if ahead and behind:
            own = f"it has {count(ahead, 'commit')} of its own, and lacks {behind}"
            message = f"{branch} has diverged from {remote}: {own}"
            hint = f"No file changed. {_remedy_for_divergence(context, branch, remote, fetched)}"
            raise RefusedError("diverged", message, hint, ahead=ahead, behind=behind)
        if ahead:
            context.note(f"{branch} has {count(ahead, 'commit')} that {remote} lacks")
        if not behind:
            return before, before
        signature.require_if_set(context, fetched, str(remote))
        if dry_run:
            main_checkout.require_no_overlap(context, branch, before, fetched)
        elif main_checkout.advance(context, branch, before, fetched, "agenthome pull"):
            summary = f"{branch} is now at {fetched[:10]}: {count(behind, 'commit')} from {remote}"
            events.append(context, EventKind.PULLED, summary)
        else:
            raise RefusedError("main_moving", f"{branch} has just moved", "Run this again.")
    return before, fetched


def _remedy_for_divergence(context: Context, branch: str, remote: Upstream, fetched: str) -> str:
    if merged_work.is_merged(context.repo, context.tip_of(branch), fetched):
        return f"{remote} has the same work, so on {branch}, run `git reset --keep {remote}`."
    return (
        f"If you may push {branch}, run `git rebase {remote}` on it. If not, keep those "
        f"commits with `git branch NAME`, then run `git reset --keep {remote}`."
    )
