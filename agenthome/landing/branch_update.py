"""Bringing another commit into an agent's branch, by a merge or a rebase."""

from agenthome.agents.workspace import move_checkout, move_record, setup
from agenthome.errors import CheckError
from agenthome.git import merged_work, refs, trees
from agenthome.landing import candidate, delivery
from agenthome.landing.commits import replay, wording, write
from agenthome.project.agent import Agent
from agenthome.project.site import at_site
from agenthome.project.store import submissions
from agenthome.results.landing import Merged
from agenthome.saving.checkpoints import take
from agenthome.sessions.confinement import sandbox


def bring_in(agent: Agent, theirs: str, name: str, *, may_rebase: bool = False) -> Merged:
    """Give the agent's branch the commit `theirs`, which is called `name`.

    The commits are made here, where the lead's hooks and signing key are.
    """
    repo, branch = agent.repo, agent.checkout.branch
    tip = delivery.require_fetched(agent, _head(agent) or theirs)
    if refs.is_ancestor(repo, theirs, tip):
        return Merged(agent.name, branch, tip, tip)
    stand_in, result = merged_work.main_for(repo, tip, theirs), theirs
    # Otherwise squashed commits would stay on the branch, and show up in its next pull request.
    if not refs.is_ancestor(repo, tip, stand_in):
        is_rebase = may_rebase and not _has_others_commits(agent, tip, theirs)
        result = _combine(agent, tip, theirs, stand_in, name, is_rebase=is_rebase)
    agent.site.share("sync", result)
    _move(agent, tip, result)
    paths = tuple(change.path for change in trees.changes(repo, tip, result))
    return Merged(agent.name, branch, tip, result, paths)


def _has_others_commits(agent: Agent, tip: str, main: str) -> bool:
    """A rebase would put copies in the place of commits that are published."""
    if any(submission.others for submission in submissions.of_agent(agent) if submission.is_open):
        return True
    return bool(candidate.remotes_ahead(agent, agent.target_branch, tip, main))


def _combine(
    agent: Agent, tip: str, theirs: str, stand_in: str, name: str, *, is_rebase: bool
) -> str:
    context, command = agent.context, f"git {'rebase' if is_rebase else 'merge'} {name}"
    hint = f"Nothing changed. Run `{command}` in {agent.name}'s worktree, and fix the conflicts."
    tree = candidate.merged_tree(agent, tip, stand_in, name, hint)
    work = write.read(agent.repo, tip, f"^{stand_in}")
    if is_rebase:
        return replay.onto(agent, theirs, work, tree)
    author, choices = write.author_for(agent), wording.for_sync(name, agent.checkout.branch, work)
    try:
        message = write.accepted_message(context, choices, write.recent(agent.repo, theirs), author)
    except CheckError as error:
        error.advice = f"Nothing changed. Run `{command} -m MESSAGE` in {agent.name}'s worktree."
        raise
    return write.commit(context, tree, (tip, theirs), message, author)


@at_site
def _head(agent: Agent) -> str | None:
    delivery.require_settled(agent)
    return refs.resolve(agent.worktree, "HEAD")


@at_site
def _move(agent: Agent, old: str, new: str) -> None:
    take.take(agent, "before sync")
    checkout, owner = agent.checkout, move_record.of_agent(agent)
    if refs.is_ancestor(agent.repo, old, new):
        # A git hook may be a file of the worktree, or run one.
        hooks = not sandbox.holds_code_of(agent)
        move_checkout.fast_forward(
            owner, checkout.path, checkout.branch, old, new, "agenthome sync", hooks=hooks
        )
    else:
        move_checkout.reset_branch(agent, old, new)


@at_site
def update_dependencies(agent: Agent) -> None:
    move_checkout.update_submodules(agent)
    hint = f"The merge is done. Fix the hook, then run `agenthome sync {agent.name}` again."
    setup.run_if_stale(agent, hint)
