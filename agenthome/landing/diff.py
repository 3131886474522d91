"""`diff`: what landing an agent's commit would change, and its uncommitted work."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from agenthome.agents.workspace import health
from agenthome.errors import AgenthomeError, RefusedError, disk_errors, short_list
from agenthome.git import line_counts, merged_work, refs, trees
from agenthome.git.runner import git
from agenthome.git.status import Status
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store import agent_changes, reviews, secrets, snapshots
from agenthome.results.diff import ChangedFile, Diff
from agenthome.util.text import count
from agenthome.util.value import Value


class _Changes(Value):
    patch: bytes = b""
    files: tuple[ChangedFile, ...] = ()

    @property
    def paths(self) -> tuple[str, ...]:
        """A rename counts with both of its names."""
        return tuple(sorted({p for f in self.files for p in (f.path, f.renamed_from) if p}))


class _Uncommitted(Value):
    head: str | None = None
    changes: _Changes = _Changes()
    not_shown: str | None = None
    """What is missing from `changes`, and why."""


def diff(context: Context, name: str) -> Diff:
    """The commit is read from the agent's branch, so a sandboxed reviewer can run this."""
    agent = context.agent(name)
    work = agent.site.look(_read_uncommitted, agent.target_tip())
    _warn_if_stopped(agent)
    tip, target = branch_tip(agent), agent.target_tip()
    if work is None:
        work = _Uncommitted(not_shown="any uncommitted work, since its host was not asked")
    elif work.head not in (None, tip):
        work = _Uncommitted(not_shown="its uncommitted work, which is on top of another commit")
    with snapshots.temporary_objects(context.repo) as env:
        stand_in = merged_work.main_for(context.repo, tip, target, env)
        merged = trees.merge(context.repo, stand_in, tip, env)
        old, new = target, merged.tree
        if merged.conflicts:
            old = refs.merge_base(context.repo, stand_in, tip, env=env) or target
            new = tip
        committed = _compare(agent, old, new, env)
    if work.not_shown:
        agent.note(f"not shown: {work.not_shown}")
    _warn_if_asked_about_another(agent, tip)
    # The host has masked the secrets that it knows of, which are not all that we know of.
    mask = _masker(agent)
    uncommitted = _masked(work.changes, mask)
    return Diff(
        agent.name,
        tip,
        committed.paths,
        os.fsdecode(committed.patch),
        tuple(map(mask, merged.conflicts)),
        agent.target_branch,
        uncommitted.paths,
        os.fsdecode(uncommitted.patch),
        (*committed.files, *(replace(file, uncommitted=True) for file in uncommitted.files)),
    )


def fetch_branch(agent: Agent) -> None:
    """Bring the agent's branch here. This starts no container."""
    agent.site.look(_nothing)
    _warn_if_stopped(agent)


def branch_tip(agent: Agent) -> str:
    if tip := agent.site.tip():
        return tip
    message = f"the branch '{agent.checkout.branch}' is gone"
    raise RefusedError("branch_missing", message, "Run `agenthome doctor`.")


def _nothing(agent: Agent) -> None:
    """Any answer from a host brings the branch."""


def _warn_if_stopped(agent: Agent) -> None:
    if why := agent.site.session().site_stopped:
        agent.warn(f"{why}, so this is its branch as last fetched")


def _warn_if_asked_about_another(author: Agent, tip: str) -> None:
    reviewer = author.context.caller.agent
    asked = reviews.request_of(reviewer) if reviewer else None
    if asked and asked.author_id == author.id and asked.commit != tip:
        author.warn(
            f"this is its commit {tip[:10]}, but you were asked to review {asked.commit[:10]}. "
            "Your TASK.md says how to read that one."
        )


def _read_uncommitted(agent: Agent, target: str) -> _Uncommitted:
    """This runs at the agent's site. Whatever fails here, its commit can still be shown."""
    agent.require_worktree()
    try:
        with disk_errors():
            if health.serious_problems(health.problems(agent)):
                return _Uncommitted(
                    not_shown="any uncommitted work, since its worktree is not usable from here"
                )
            return _compare_worktree(agent, agent_changes.of_agent(agent), target)
    except AgenthomeError as error:
        return _Uncommitted(not_shown=f"its uncommitted work: {error.message}")


def _compare_worktree(agent: Agent, status: Status, target: str) -> _Uncommitted:
    repo, head = agent.repo, status.head
    if head is None or not status.uncommitted:
        return _Uncommitted()
    # After `git rm --cached`, the file is still there, and may be ignored now.
    staged = trees.staged_changes(agent.worktree, head) if status.staged else []
    removed = {change.path for change in staged if change.kind == "D"} - status.untracked
    paths = sorted(status.uncommitted - removed, key=lambda path: (path in status.untracked, path))
    shown = [path for path in paths[: snapshots.MAX_FILES] if _can_show(agent.worktree, path)]
    with snapshots.temporary_objects(repo) as env:
        old, new = head, snapshots.take(repo, head, agent.worktree, shown, env, removed)
        # Merged like the commit, so that the two patches apply one after the other.
        if refs.resolve(repo, target):
            stand_in = merged_work.main_for(repo, head, target, env)
            before, after = (trees.merge(repo, stand_in, commit, env) for commit in (old, new))
            if not (before.conflicts or after.conflicts):
                old, new = before.tree, after.tree
        changes = _compare(agent, old, new, env)
    # A submodule is compared by its commit, which says nothing of edits inside it.
    left_out = {*paths} - {*shown}
    left_out |= {p for p in shown if (agent.worktree / p / ".git").exists()} - {*changes.paths}
    if not left_out:
        return _Uncommitted(head, changes)
    what = f"{count(len(left_out), 'uncommitted path')}, too large or not plain files"
    return _Uncommitted(head, changes, f"{what}: {short_list(sorted(left_out))}")


def _can_show(worktree: Path, path: str) -> bool:
    file = worktree / path
    if file.is_symlink() or not file.exists():
        return True
    if file.is_dir():
        return not path.endswith("/")
    is_small = file.is_file() and file.stat().st_size <= snapshots.MAX_FILE_BYTES
    return is_small and os.access(file, os.R_OK)


def _compare(agent: Agent, old: str, new: str, env: dict[str, str]) -> _Changes:
    """`diff-tree` runs no diff driver or textconv, whoever has configured one."""
    patch = git(agent.repo, "diff-tree", "-r", "-p", "--find-renames", old, new, "--", env=env)
    deleted = {c.path for c in trees.changes(agent.repo, old, new, env) if c.kind == "D"}
    counts = line_counts.between(agent.repo, old, new, env)
    files = tuple(ChangedFile(*row, deleted=row.path in deleted) for row in counts)
    return _masked(_Changes(patch.raw, files), _masker(agent))


def _masker(agent: Agent) -> Callable[[str], str]:
    return partial(secrets.mask, secrets=secrets.to_mask_for(agent.store, agent.home))


def _masked(changes: _Changes, mask: Callable[[str], str]) -> _Changes:
    files = (
        replace(f, path=mask(f.path), renamed_from=f.renamed_from and mask(f.renamed_from))
        for f in changes.files
    )
    return _Changes(os.fsencode(mask(os.fsdecode(changes.patch))), tuple(files))
