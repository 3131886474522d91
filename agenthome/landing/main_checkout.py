"""Moving main, or another branch that work lands on, along with its files where it has any."""

from pathlib import Path

from agenthome.agents.workspace import move_checkout, move_record
from agenthome.errors import FailedError, RefusedError
from agenthome.git import layout, refs, worktree_commands
from agenthome.project.context import Context
from agenthome.project.store import locks
from agenthome.util import files

_SECONDS_FOR_LOCK = 120


def require_no_overlap(context: Context, branch: str, old: str, new: str) -> None:
    """Refuse if the move would overwrite uncommitted work."""
    if folder := _find_checkout(context, branch):
        move_checkout.require_no_overlap(move_record.of_main(context), folder, old, new)


def advance(context: Context, branch: str, old: str, new: str, reflog_action: str) -> bool:
    """Move the branch from the commit `old` to `new`. False if someone else has moved it first."""
    owner = move_record.of_main(context)
    recover(context)
    try:
        folder = _find_checkout(context, branch)
        if context.tip_of(branch) != old:
            return False
        if folder:
            move_checkout.fast_forward(owner, folder, branch, old, new, reflog_action)
        else:
            move_checkout.move_branch(owner, branch, old, new, reflog_action)
    except (FailedError, RefusedError) as error:
        if context.tip_of(branch) == old or error.code == move_checkout.UNFINISHED:
            raise
        return refs.is_ancestor(context.repo, new, context.tip_of(branch))
    return True


def recover(context: Context) -> None:
    """Finish or undo a move of main that was interrupted. The caller holds the land lock."""
    move_checkout.recover(move_record.of_main(context))


def recover_unless_running(context: Context) -> None:
    """Call this before the settings are read, since their file may be one of the half-written."""
    owner = move_record.of_main(context)
    if move_record.pending(owner) and not move_checkout.is_running(owner):
        with locks.held(context, owner.lock, "repairing main's checkout", _SECONDS_FOR_LOCK):
            recover(context)


def _find_checkout(context: Context, branch: str) -> Path | None:
    """The folder where the branch is checked out. Refuses if any checkout is rebasing it."""
    main_ref = files.as_bytes(f"{refs.HEADS}{branch}\n")
    for git_dir in (context.common, *layout.linked_worktrees(context.common)):
        if main_ref in map(files.read, git_dir.glob("rebase-*/head-name")):
            message = f"{branch} is being rebased"
            raise RefusedError("paused_operation", message, "Finish or abort the rebase first.")
    with locks.repo(context, "looking for main's checkout"):
        checkouts = worktree_commands.checkouts_of(context.repo, branch, context.main_checkout)
    if not checkouts:
        return None
    worktree_commands.require_git_acts_here(checkouts[0], context.common)
    return checkouts[0]
