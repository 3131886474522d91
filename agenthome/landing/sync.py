"""`sync`: bring main into an agent's branch, or change nothing."""

from dataclasses import dataclass

from agenthome.git import gitconfig, refs, submodules, trees
from agenthome.git.status import SUBMODULE
from agenthome.landing import merge
from agenthome.state import agents, locks, permissions
from agenthome.state.agents import Record
from agenthome.state.context import Site
from agenthome.workspace import health, worktree


@dataclass(frozen=True)
class Merged:
    """What `sync` or `land` did to a branch. `before` and `after` are equal if it did nothing."""

    agent: str
    branch: str
    before: str
    after: str
    paths: tuple[str, ...] = ()


def sync(site: Site, name: str) -> Merged:
    agents.get(site.store, name)
    permissions.require_lead(site, "sync another agent", but_for=name)
    with locks.agent(site, name, "syncing"):
        record, main = health.require_branch(site, health.sound(site, name)), site.main_tip()
        worktree.require_own(site, record)
        tip = refs.resolve(record.worktree, "HEAD") or main
        if refs.is_ancestor(site.repo, main, tip):
            return Merged(record.name, str(record.branch), tip, tip)
        result = main if refs.is_ancestor(site.repo, tip, main) else _merge(site, record, tip, main)
        merge.check_way_is_clear(record.worktree, site.git_dir(record), tip, result)
        merge.fast_forward(record.worktree, tip, result, "agenthome sync")
        changes = trees.changes(site.repo, tip, result)
        has_moved_one = any(change.mode == SUBMODULE for change in changes)
        if has_moved_one and submodules.declared(record.worktree):
            site.warn("submodules moved: run `git submodule update --init` in its worktree", name)
    return Merged(record.name, str(record.branch), tip, result, tuple(c.path for c in changes))


def signs(site: Site) -> bool:
    return gitconfig.is_true(site.git_config.get("commit.gpgsign"))


def _merge(site: Site, record: Record, tip: str, main: str) -> str:
    hint = f"Nothing changed. In its worktree, run `git merge {site.main_branch}` and resolve them."
    tree = merge.clean_tree(site.repo, tip, main, (record.name, site.main_branch), hint)
    message = f"Merge {site.main_branch} into {record.branch}\n"
    return merge.commit(record.worktree, tree, (tip, main), message, signs(site))
