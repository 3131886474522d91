"""Moving the main branch, and updating the files wherever it is checked out."""

from pathlib import Path

from agenthome.agents.workspace import move_checkout
from agenthome.errors import FailedError, RefusedError
from agenthome.git import layout, refs, worktree_commands
from agenthome.project.context import Context
from agenthome.project.store import locks
from agenthome.util import files


def require_no_overlap(context: Context, main: str, result: str) -> Path | None:
    """Refuse if the move would overwrite uncommitted work. Returns main's checkout, if any."""
    if folder := _find_checkout(context):
        worktree_commands.require_git_acts_here(folder, context.common)
        move_checkout.require_no_overlap(folder, layout.git_dir_of(folder) or folder, main, result)
    return folder


def advance(context: Context, main: str, result: str, reflog_action: str) -> bool:
    """Move main from the commit `main` to `result`. False if someone else has moved it first."""
    try:
        folder = require_no_overlap(context, main, result)
        if context.main_tip() != main:
            return False
        if folder:
            move_checkout.fast_forward(folder, main, result, reflog_action)
        else:
            main_ref = refs.HEADS + context.main_branch
            refs.move(context.repo, main_ref, result, main, reflog_action)
    except (FailedError, RefusedError):
        if context.main_tip() == main:
            raise
        return refs.is_ancestor(context.repo, result, context.main_tip())
    return True


def _find_checkout(context: Context) -> Path | None:
    """The folder where main is checked out. Refuses if any checkout is rebasing main."""
    branch = context.main_branch
    main_ref = files.as_bytes(f"{refs.HEADS}{branch}\n")
    for git_dir in (context.common, *layout.linked_worktrees(context.common)):
        if main_ref in map(files.read, git_dir.glob("rebase-*/head-name")):
            message = f"{branch} is being rebased"
            raise RefusedError("paused_operation", message, "Finish or abort the rebase first.")
    with locks.repo(context, "looking for main's checkout"):
        checkouts = worktree_commands.checkouts_of(context.repo, branch, context.main_checkout)
        return next(iter(checkouts), None)
