"""`revert --submit`: offer a revert as a pull request. `pull` opens the task once it is merged."""

from dataclasses import replace

from agenthome.errors import RefusedError
from agenthome.git import history, merged_work, refs, upstream
from agenthome.git.runner import git
from agenthome.landing import land as landing
from agenthome.landing import reopen, revert
from agenthome.landing.remote import pull_request, pull_status, submit
from agenthome.landing.remote.forge import connect, transfer
from agenthome.landing.remote.forge.shapes import Head
from agenthome.landing.revert import RevertOptions
from agenthome.project import permissions
from agenthome.project.context import Context
from agenthome.project.permissions import Permission
from agenthome.project.store.lands import Land, Revert
from agenthome.results.landing import Reverted
from agenthome.util.text import block, code


def submit_revert(context: Context, what: str, options: RevertOptions) -> Reverted:
    permissions.require(context, Permission.SUBMIT)
    land = revert.find(context, what)
    name = land.record.name
    with landing.turn(context, [name], "reverting", dry_run=options.dry_run) as context:
        if done := revert.already_done(context, land, options):
            return revert.with_named_task(what, done)
        remote = upstream.require(context.git_config, land.branch)
        agent = reopen.live_author(context, land) or context.caller.agent
        context = submit.against_remote(context, land.branch, remote, agent)
        result = revert.with_named_task(what, revert.build_and_check(context, land, options))
        if not result.paths:
            message = f"{remote} does not have {name}'s work"
            hint = "If its revert was merged, run `agenthome pull`. Otherwise leave out --submit."
            raise RefusedError("nothing_to_submit", message, hint)
        branch = f"revert-{name}-{land.after[:7]}"
        result = replace(result, remote_branch=branch)
        if options.dry_run:
            return result
        pushed_to = upstream.for_pushes(context.git_config, remote, land.branch)
        forge = connect.find(context, remote.remote)
        client = forge.client(agent) if forge else None
        head = forge.head(pushed_to.remote, branch) if forge else Head(branch)
        expected = transfer.fetch_branch(context, pushed_to, agent, branch)
        made = _record(context, land, result, options, expected)
        transfer.push(context, pushed_to, agent, branch, made.commit, expected)
        if client is None:
            return result
        pull = client.find(head)
        if pull is None or pull.outcome != "open":
            title = git(context.repo, "log", "-1", "--format=%s", made.commit).text
            pull = client.open(head, remote.branch, title, _text(made), draft=False)
        pull = pull_request.read_back(client, pull.number, made.commit)
        return replace(result, pull_request=pull_status.read(context, client, pull).summary())


def _record(
    context: Context, land: Land, result: Reverted, options: RevertOptions, tip: str | None
) -> Revert:
    """Refuses if the push would drop a commit that someone else has put on the branch."""
    # The ref also keeps the commit for `pull` to recognise, if the forge squashes it.
    ref = f"{merged_work.SUBMITTED}reverts/{land.id}"
    if tip and tip not in (entry.commit for entry in history.reflog(context.repo, ref)):
        message = f"the remote's {result.remote_branch} has commits by someone else"
        raise RefusedError("others_commits", message, "Merge that pull request, or delete it.")
    refs.move(context.repo, ref, result.after, None, "agenthome revert")
    return revert.record(context, land, result, options)


def _text(made: Revert) -> str:
    land = made.land
    sections = [f"This takes back {code(land.after)}, by the agent {code(land.record.name)}."]
    if made.reason:  # In a code block, it cannot mention people or close issues.
        sections += ["The reason is:", block(made.reason)]
    return "\n\n".join(sections)
