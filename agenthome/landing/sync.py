"""`sync`: merge main into an agent's branch. If that fails, nothing changes."""

from agenthome.agents.workspace import health, move_checkout, move_record, setup, worktree
from agenthome.errors import AgenthomeError, collecting, combined, short_list
from agenthome.git import merged_work, refs, trees
from agenthome.landing import candidate
from agenthome.project import permissions
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.permissions import Permission
from agenthome.project.reachable_teams import Teams
from agenthome.project.site import at_site
from agenthome.project.store import events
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
    setup.require_trust(context)
    with health.locked(context, name, Permission.SYNC, "syncing") as agent:
        return _sync(agent)


@at_site
def _sync(agent: Agent) -> Merged:
    health.require_on_own_branch(health.require_healthy(agent))
    merged = merge_main(agent)
    # Also when nothing was merged, since an earlier sync may have stopped before this.
    move_checkout.update_submodules(agent)
    hint = f"The merge is done. Fix the hook, then run `agenthome sync {agent.name}` again."
    setup.run_if_stale(agent, hint)
    return merged


@at_site
def merge_main(agent: Agent) -> Merged:
    context, main, checkout = agent.context, agent.context.main_tip(), agent.checkout
    worktree.require_git_acts_here(agent)
    move_checkout.recover_agent(agent)
    tip = refs.resolve(checkout.path, "HEAD") or main
    if refs.is_ancestor(agent.repo, main, tip):
        return Merged(agent.name, checkout.branch, tip, tip)
    stand_in, result = merged_work.main_for(agent.repo, tip, main), main
    has_unlanded_work = not refs.is_ancestor(agent.repo, tip, stand_in)
    if has_unlanded_work:
        command = f"`git merge {context.main_branch}` in {agent.name}'s worktree"
        hint = f"Nothing changed. Run {command}, and resolve the conflicts."
        tree = candidate.merged_tree(agent, tip, stand_in, context.main_branch, hint)
        message = f"Merge {context.main_name} into {checkout.branch}"
        result = candidate.commit(agent, tree, (tip, main), message)
    if has_unlanded_work or stand_in == main:
        owner, why = move_record.of_agent(agent), "agenthome sync"
        # A git hook may be a file of the worktree, or run one.
        hooks = not sandbox.holds_code_of(agent)
        move_checkout.fast_forward(
            owner, checkout.path, checkout.branch, tip, result, why, hooks=hooks
        )
    else:  # Squashed commits that stayed on the branch would show up in its next pull request.
        move_checkout.reset_branch(agent, tip, main)
    events.append_for(agent, EventKind.SYNCED, f"with {context.main_name} at {main[:10]}")
    paths = tuple(change.path for change in trees.changes(agent.repo, tip, result))
    return Merged(agent.name, checkout.branch, tip, result, paths)
