"""Moving the main branch, and updating the files wherever it is checked out."""

from pathlib import Path

from agenthome.agents.workspace import move_checkout, move_record
from agenthome.errors import FailedError, RefusedError
from agenthome.git import layout, refs, worktree_commands
from agenthome.project.context import Context
from agenthome.project.store import locks
from agenthome.util import files

_SECONDS_FOR_LOCK = 120


def require_no_overlap(context: Context, main: str, result: str) -> None:
    """Refuse if the move would overwrite uncommitted work."""
    if folder := _find_checkout(context):
        move_checkout.require_no_overlap(move_record.of_main(context), folder, main, result)


def advance(context: Context, main: str, result: str, reflog_action: str) -> bool:
    """Move main from the commit `main` to `result`. False if someone else has moved it first."""
    owner, branch = move_record.of_main(context), context.main_branch
    recover(context)
    try:
        folder = _find_checkout(context)
        if context.main_tip() != main:
            return False
        if folder:
            move_checkout.fast_forward(owner, folder, branch, main, result, reflog_action)
        else:
            move_checkout.move_branch(owner, branch, main, result, reflog_action)
    except (FailedError, RefusedError) as error:
        if context.main_tip() == main or error.code == move_checkout.UNFINISHED:
            raise
        return refs.is_ancestor(context.repo, result, context.main_tip())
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
    if not checkouts:
        return None
    worktree_commands.require_git_acts_here(checkouts[0], context.common)
    return checkouts[0]
