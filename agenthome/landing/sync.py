"""`sync`: bring an agent's branch up to date with main. If that fails, nothing changes."""

from agenthome.agents.workspace import health, move_checkout, move_record, setup
from agenthome.errors import AgenthomeError, collecting, combined, short_list
from agenthome.git import merged_work, refs, trees
from agenthome.landing import candidate, delivery
from agenthome.landing.commits import replay, signature, wording, write
from agenthome.project import permissions, strategy
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.permissions import Permission
from agenthome.project.reachable_teams import Teams
from agenthome.project.site import at_site
from agenthome.project.store import events, submissions
from agenthome.project.store.events import EventKind
from agenthome.results.landing import Merged
from agenthome.sessions.confinement import sandbox


def sync_all(teams: Teams) -> list[Merged]:
    synced, errors = [], dict[Agent, AgenthomeError]()
    for context in teams.with_repos:
        permissions.require(context, Permission.SYNC)
        context.main_tip()  # Raises if there is no repo, even when there are no agents either.
        for agent in context.agents_in_scope():
            with collecting(errors, agent):
                if health.is_only_visiting(health.require_healthy(agent)):
                    agent.note("left out: it is on a detached HEAD")
                else:
                    synced.append(sync(context, agent.name))
    if errors:
        failed = [(agent.name, error) for agent, error in errors.items()]
        failure = combined(failed, "sync", "failed", synced=synced)
        if synced:
            failure.advice += f" These are up to date: {short_list((m.agent for m in synced), 20)}."
        raise failure
    return synced


def sync(context: Context, name: str) -> Merged:
    from agenthome.landing import reopen  # That brings work back with `bring_in`.

    setup.require_trust(context)
    with health.locked(context, name, Permission.SYNC, "syncing") as agent:
        reopen.bring_back(agent)
        merged = catch_up(agent)
        # Also when nothing was merged, since an earlier sync may have stopped before this.
        update_dependencies(agent)
        return merged


def catch_up(agent: Agent) -> Merged:
    """Bring in the branch that the agent lands on, in the project's strategy."""
    main, name = agent.target_tip(), agent.target_name
    may_rebase = strategy.of(agent.context) == "rebase"
    if not may_rebase:
        signature.require_if_set(agent.context, main, name)
    merged = bring_in(agent, main, name, may_rebase=may_rebase)
    if merged.before != merged.after:
        events.append_for(agent, EventKind.SYNCED, f"with {name} at {main[:10]}")
    return merged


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
    return candidate.only_on_remote(agent, agent.target_branch, tip, main) is not None


def _combine(
    agent: Agent, tip: str, theirs: str, stand_in: str, name: str, *, is_rebase: bool
) -> str:
    context, command = agent.context, f"git {'rebase' if is_rebase else 'merge'} {name}"
    hint = f"Nothing changed. Run `{command}` in {agent.name}'s worktree, and resolve them."
    tree = candidate.merged_tree(agent, tip, stand_in, name, hint)
    work = write.read(agent.repo, tip, f"^{stand_in}")
    if is_rebase:
        return replay.onto(agent, theirs, work, tree)
    author, choices = write.author_for(agent), wording.for_sync(name, agent.checkout.branch, work)
    message = write.accepted_message(context, choices, write.recent(agent.repo, theirs), author)
    return write.commit(context, tree, (tip, theirs), message, author)


@at_site
def _head(agent: Agent) -> str | None:
    delivery.require_settled(agent)
    return refs.resolve(agent.worktree, "HEAD")


@at_site
def _move(agent: Agent, old: str, new: str) -> None:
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
