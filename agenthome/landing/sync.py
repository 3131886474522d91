"""`sync`: merge main into an agent's branch. If that fails, nothing changes."""

from agenthome.archive import package_edits
from agenthome.errors import AgenthomeError, combined, disk_errors, short_list
from agenthome.git import merged_work, refs, submodules, trees
from agenthome.git.status import SUBMODULE
from agenthome.hosts.dispatch import on_host
from agenthome.landing import merge
from agenthome.results.landing import Merged
from agenthome.state import agents, events, locks, permissions
from agenthome.state.agents import Record
from agenthome.state.context import Context
from agenthome.state.events import EventKind
from agenthome.state.permissions import Action
from agenthome.state.reachable_teams import Teams
from agenthome.workspace import health, move_checkout, setup_inputs, worktree


def sync_all(teams: Teams) -> list[Merged]:
    synced, errors = [], {}
    for context in teams.with_repos:
        permissions.require(context, Action.SYNC)
        context.main_tip()  # Raises if there is no repo, even when there are no agents either.
        for record in context.agents_in_scope():
            try:
                with disk_errors():
                    if health.is_only_visiting(context, health.require_healthy(context, record)):
                        context.note("left out: it is on a detached HEAD", record.name)
                    else:
                        synced.append(sync(context, record.name))
            except AgenthomeError as error:
                errors[record.name] = error
    if errors:
        failure = combined(errors, "sync", "failed", synced=synced)
        if synced:
            failure.advice += f" These are up to date: {short_list((m.agent for m in synced), 20)}."
        raise failure
    return synced


def sync(context: Context, name: str) -> Merged:
    agents.get(context.store, name)
    permissions.require(context, Action.SYNC, name)
    setup_inputs.require_trust(context)
    with locks.agent(context, name, "syncing"):
        return _sync(context, health.load_healthy(context, name))


@on_host
def _sync(context: Context, record: Record) -> Merged:
    health.require_on_own_branch(context, health.require_healthy(context, record))
    merged = merge_main(context, record)
    # Also when nothing was merged, since an earlier sync may have stopped before this.
    hint = f"The merge is done. Fix the hook, then run `agenthome sync {record.name}` again."
    package_edits.run_setup_if_stale(context, record, hint)
    return merged


@on_host
def merge_main(context: Context, record: Record) -> Merged:
    main = context.main_tip()
    worktree.require_git_acts_here(context, record)
    checkout = context.checkout(record)
    tip = refs.resolve(record.worktree, "HEAD") or main
    if refs.is_ancestor(context.repo, main, tip):
        return Merged(record.name, checkout.branch, tip, tip)
    stand_in = merged_work.main_for(context.repo, tip, main)
    if refs.is_ancestor(context.repo, tip, main):
        result = main
    elif refs.is_ancestor(context.repo, tip, stand_in):
        # Old commits that stayed on the branch would show up again in its next pull request.
        move_checkout.reset_branch(context, record, tip, main)
        return _synced(context, record, tip, main, main)
    else:
        result = _merge_commit(context, record, tip, main, stand_in)
    move_checkout.require_no_overlap(record.worktree, checkout.git_dir, tip, result)
    # A project's git hook may be a file of the worktree, or run one.
    move_checkout.fast_forward(
        record.worktree, tip, result, "agenthome sync", hooks=not record.sandbox
    )
    return _synced(context, record, tip, result, main)


def _synced(context: Context, record: Record, tip: str, result: str, main: str) -> Merged:
    events.append(context, EventKind.SYNCED, f"with {context.main_name} at {main[:10]}", record)
    changes = trees.changes(context.repo, tip, result)
    submodule_changed = any(change.mode == SUBMODULE for change in changes)
    if submodule_changed and submodules.declared(record.worktree):
        warning = "submodules changed: run `git submodule update --init` in its worktree"
        context.warn(warning, record.name)
    paths = tuple(change.path for change in changes)
    return Merged(record.name, context.checkout(record).branch, tip, result, paths)


def _merge_commit(context: Context, record: Record, tip: str, main: str, stand_in: str) -> str:
    hint = (
        f"Nothing changed. Run `git merge {context.main_branch}` in {record.name}'s worktree, "
        "and resolve the conflicts."
    )
    tree = merge.merged_tree(context.repo, tip, stand_in, (record.name, context.main_branch), hint)
    message = f"Merge {context.main_name} into {record.branch}\n"
    return merge.commit(context, record, tree, (tip, main), message)
