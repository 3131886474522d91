"""`sync`: bring main into an agent's branch, or change nothing."""

from agenthome.git import gitconfig, refs, submodules, trees
from agenthome.git.status import SUBMODULE
from agenthome.landing import merge
from agenthome.results import Merged
from agenthome.state import agents, events, locks, permissions
from agenthome.state.agents import Record
from agenthome.state.context import Context
from agenthome.state.events import EventKind
from agenthome.state.permissions import Action
from agenthome.workspace import health, worktree


def sync(context: Context, name: str) -> Merged:
    agents.get(context.store, name)
    permissions.require(context, Action.SYNC, name)
    with locks.agent(context, name, "syncing"):
        record, main = (
            health.require_branch(context, health.load_healthy(context, name)),
            context.main_tip(),
        )
        worktree.require_git_acts_here(context, record)
        tip = refs.resolve(record.worktree, "HEAD") or main
        if refs.is_ancestor(context.repo, main, tip):
            return Merged(record.name, context.checkout(record).branch, tip, tip)
        result = (
            main
            if refs.is_ancestor(context.repo, tip, main)
            else _merge(context, record, tip, main)
        )
        merge.require_no_overlap(record.worktree, context.checkout(record).git_dir, tip, result)
        merge.fast_forward(record.worktree, tip, result, "agenthome sync")
        events.append(
            context, EventKind.SYNCED, f"with {context.main_branch} at {main[:10]}", record
        )
        changes = trees.changes(context.repo, tip, result)
        has_moved_one = any(change.mode == SUBMODULE for change in changes)
        if has_moved_one and submodules.declared(record.worktree):
            context.warn(
                "submodules moved: run `git submodule update --init` in its worktree", name
            )
    return Merged(
        record.name, context.checkout(record).branch, tip, result, tuple(c.path for c in changes)
    )


def should_sign(context: Context) -> bool:
    return gitconfig.is_true(context.git_config.get("commit.gpgsign"))


def _merge(context: Context, record: Record, tip: str, main: str) -> str:
    hint = (
        f"Nothing changed. In its worktree, run `git merge {context.main_branch}` and resolve them."
    )
    tree = merge.merged_tree(context.repo, tip, main, (record.name, context.main_branch), hint)
    message = f"Merge {context.main_branch} into {record.branch}\n"
    return merge.commit(record.worktree, tree, (tip, main), message, should_sign(context))
