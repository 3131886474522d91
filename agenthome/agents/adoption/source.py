"""Looking at a worktree that someone else made, and refusing one that cannot be adopted."""

import os
import re
import shlex
from pathlib import Path

from agenthome.agents.workspace import occupants, spares, worktree
from agenthome.errors import InputError, RefusedError, short_list
from agenthome.git import layout, refs, status
from agenthome.guard.generated_files import MERGE_CHECK_SLOT
from agenthome.project.context import Context
from agenthome.project.store import agent_changes
from agenthome.sessions.process import tracking
from agenthome.util import files
from agenthome.util.text import printable
from agenthome.util.value import Value

_LIST_THEM = "`git worktree list` shows this repo's worktrees."
# Claude Code locks its worktree for as long as it runs, and leaves the lock if it is killed.
_CLAUDES_LOCK = re.compile(r"claude .*\(pid (\d+)\b")
# While one of these is paused HEAD is detached, and this file has the branch to go back to.
_RETURNS_TO = ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START")


class Source(Value):
    path: Path
    git_dir: Path
    branch: str | None
    """None if HEAD is detached."""
    tip: str


def top_of(path: Path) -> Path:
    """The checkout that a folder is in."""
    if not path.is_dir():
        raise InputError("no_folder", f"{path} is not a folder", _LIST_THEM)
    for folder in (path, *path.parents):
        if os.path.lexists(folder / ".git"):
            return folder
    raise InputError("not_a_worktree", f"{path} is not in a git worktree", _LIST_THEM)


def inspect(context: Context, top: Path) -> Source:
    """Refuse unless this is a worktree of the repo that can be moved now."""
    git_dir = _git_dir(context, top)
    branch = refs.points_at(top, "HEAD") or _branch_of_paused_operation(context, top, git_dir)
    tip = refs.tip(context.repo, branch) if branch else refs.resolve(top, "HEAD")
    if tip is None:
        hint = "Make a commit there, or switch it to another branch."
        raise RefusedError("no_commits", f"the branch in {top} has no commits", hint)
    if branch:
        _require_own_branch(context, top, branch)
    _require_unlocked(top, git_dir)
    _require_movable(context, top)
    if others := occupants.of(top):
        hint = "End that, or leave the folder, since adopting moves it. Then run this again."
        raise RefusedError("in_use", f"{top} is in use by {short_list(others)}", hint)
    return Source(top, git_dir, branch, tip)


def has_only_committed_files(source: Source) -> bool:
    """Otherwise `setup` could overwrite a file that exists nowhere else, such as `.env`."""
    found = agent_changes.of_checkout(source.path, ignored=True)
    return not (found.uncommitted or found.ignored or status.paused_operation(source.git_dir))


def _git_dir(context: Context, top: Path) -> Path:
    git_dir = layout.git_dir_of(top)
    if git_dir == context.common:
        hint = "It stays yours. For an agent with a worktree of its own, run `agenthome new`."
        raise RefusedError("main_checkout", f"{top} is the main checkout", hint)
    if git_dir is None or not git_dir.is_dir():
        hint = f"If the repo was moved, run `git worktree repair {shlex.quote(str(top))}` in it."
        raise InputError("not_a_worktree", f"{top / '.git'} does not lead to a repo", hint)
    if layout.common_dir_of(git_dir) != context.common:
        message = f"{top} belongs to another repo, at {layout.common_dir_of(git_dir)}"
        raise InputError("not_a_worktree", message, f"Run this in that repo. {_LIST_THEM}")
    if not layout.point_to_each_other(top, git_dir):
        hint = "If it was moved, run `git worktree repair` in it. A copy cannot be adopted."
        raise RefusedError("worktree_misdirected", f"git has {top} listed at another path", hint)
    slots = {*spares.slots(context), *(agent.record.slot for agent in context.agents())}
    if git_dir.name in (*slots, MERGE_CHECK_SLOT):
        raise RefusedError("in_use", f"{top} is one of agenthome's own worktrees", _LIST_THEM)
    return git_dir


def _branch_of_paused_operation(context: Context, top: Path, git_dir: Path) -> str | None:
    for text in filter(None, (files.read(git_dir / name) for name in _RETURNS_TO)):
        branch = os.fsdecode(text).strip().removeprefix(refs.HEADS)
        if refs.tip(context.repo, branch):
            return branch
        # It would end on a detached HEAD, and so leave behind any branch that was made now.
        message = f"a {status.paused_operation(git_dir)} of a detached HEAD is paused in {top}"
        raise RefusedError("paused_operation", message, "Finish or abort it, then run this again.")
    return None


def _require_own_branch(context: Context, top: Path, branch: str) -> None:
    hint = "Give it a branch of its own with `git switch -c NAME` there, then run this again."
    if branch == context.main_branch:
        message = f"{top} is on the main branch, '{branch}', which no agent may have"
        raise RefusedError("branch_exists", message, hint)
    for agent in context.agents():
        if agent.record.lands_on == branch:
            message = f"{top} is on '{branch}', where {agent.name}'s work lands"
            raise RefusedError("branch_exists", message, hint)
        if agent.record.branch == branch and agent.record.adopted_from != top:
            raise RefusedError("branch_exists", f"{top} is on {agent.name}'s branch", hint)
    for other in worktree.checkouts_of(context, branch):
        if other.resolve() != top:
            raise RefusedError("branch_exists", f"'{branch}' is also checked out in {other}", hint)


def _require_unlocked(top: Path, git_dir: Path) -> None:
    lock = files.read(git_dir / "locked")
    reason = os.fsdecode(lock or b"").strip()
    if lock is None or reason == worktree.LOCK_REASON:
        return
    if claude := _CLAUDES_LOCK.match(reason):
        if tracking.identify(int(claude[1])):
            message = f"{top} is in use by Claude Code (process {claude[1]})"
            raise RefusedError("in_use", message, "Exit it and keep the worktree, then try again.")
        return
    message = f"{top} is locked against being moved: {printable(reason) or 'no reason is given'}"
    hint = f"If it may be moved, run `git worktree unlock {shlex.quote(str(top))}` first."
    raise RefusedError("worktree_locked", message, hint)


def _require_movable(context: Context, top: Path) -> None:
    checkouts = (context.common, *layout.linked_worktrees(context.common).values())
    for inside in (folder for folder in checkouts if top in folder.parents and folder.exists()):
        hint = "Adopt that one first, or move it out with `git worktree move`."
        raise RefusedError("other_worktree", f"{top} has {inside} inside it", hint)
    if os.path.ismount(top):
        message = f"{top} is a mount point, so it cannot be moved"
        raise RefusedError("unremovable", message, "Move its files off that mount first.")
    for folder in (top.parent, top):
        if not os.access(folder, os.W_OK | os.X_OK, effective_ids=True):
            message = f"{folder} is not writable, so the worktree cannot be moved"
            raise RefusedError("unremovable", message, "Make it writable, then run this again.")
