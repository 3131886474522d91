"""`sync`: bring main into an agent's branch, or change nothing."""

from dataclasses import dataclass

from agenthome.delivery import merging
from agenthome.git import config, merges, refs, submodules
from agenthome.git.status import SUBMODULE
from agenthome.provision import actor, checkout, health
from agenthome.store import locks, records
from agenthome.store.records import Record
from agenthome.store.site import Site


@dataclass(frozen=True)
class Merged:
    """What `sync` or `land` did to a branch. `before` and `after` are equal if it did nothing."""

    agent: str
    branch: str
    before: str
    after: str
    paths: tuple[str, ...] = ()


def sync(site: Site, name: str) -> Merged:
    records.get(site.store, name)
    actor.require_lead(site, "sync another agent", but_for=name)
    with locks.agent(site, name, "syncing"):
        record, main = health.require_branch(site, health.sound(site, name)), site.main_tip()
        checkout.require_own(site, record)
        tip = refs.resolve(record.worktree, "HEAD") or main
        if refs.is_ancestor(site.repo, main, tip):
            return Merged(record.name, str(record.branch), tip, tip)
        result = main if refs.is_ancestor(site.repo, tip, main) else _merge(site, record, tip, main)
        merging.check_way_is_clear(record.worktree, site.git_dir(record), tip, result)
        merging.fast_forward(record.worktree, tip, result, "agenthome sync")
        changes = merges.changes(site.repo, tip, result)
        has_moved_one = any(change.mode == SUBMODULE for change in changes)
        if has_moved_one and submodules.declared(record.worktree):
            site.warn("submodules moved: run `git submodule update --init` in its worktree", name)
    return Merged(record.name, str(record.branch), tip, result, tuple(c.path for c in changes))


def signs(site: Site) -> bool:
    return config.is_true(site.git_config.get("commit.gpgsign"))


def _merge(site: Site, record: Record, tip: str, main: str) -> str:
    hint = f"Nothing changed. In its worktree, run `git merge {site.main_branch}` and resolve them."
    tree = merging.clean_tree(site.repo, tip, main, (record.name, site.main_branch), hint)
    message = f"Merge {site.main_branch} into {record.branch}\n"
    return merging.commit(record.worktree, tree, (tip, main), message, signs(site))
