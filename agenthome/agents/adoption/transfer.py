"""Moving a worktree into an agent's home, and giving its git dir the agent's slot.

Both are renames, so each file is always whole in one place. Between filesystems, the folder is
first renamed where it is, so that nobody goes on working in it. It is deleted only once its copy is
complete and in the home.
"""

import errno
import os
from pathlib import Path

from agenthome.agents.workspace import worktree
from agenthome.errors import FailedError, RefusedError
from agenthome.git import layout, submodules
from agenthome.git.runner import git
from agenthome.project.agent import Agent
from agenthome.project.store import journal, locks
from agenthome.saving import scan
from agenthome.util import commands, files, trash


def old_path(agent: Agent) -> Path:
    assert agent.record.adopted_from
    return agent.record.adopted_from


def old_git_dir(agent: Agent) -> Path:
    return agent.context.git_dir(str(journal.operation_of(agent).old_slot))


def while_copied(agent: Agent) -> Path:
    """Where the worktree is while it is being copied to another filesystem."""
    return old_path(agent).with_name(f"moving-to-{agent.name}-{agent.id}")


def has_begun(agent: Agent) -> bool:
    """Whether the worktree has left its old path."""
    return os.path.lexists(agent.worktree / ".git") or os.path.lexists(while_copied(agent))


def move(agent: Agent) -> None:
    if not has_begun(agent):
        # Without the lock, `git worktree prune` would take the worktree for a deleted one.
        files.write(old_git_dir(agent) / "locked", worktree.LOCK_REASON, durable=True)
        try:
            old_path(agent).rename(agent.worktree)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            old_path(agent).rename(while_copied(agent))
    if not os.path.lexists(agent.worktree / ".git"):
        _copy(agent)
    trash.discard(agent.store, while_copied(agent))


def _copy(agent: Agent) -> None:
    source, draft = while_copied(agent), agent.home / f"worktree-{files.random_hex(3)}.partial"
    for earlier in agent.home.glob("worktree-*.partial"):
        trash.discard(agent.store, earlier)
    agent.announce("copy the worktree from another filesystem")
    before = scan.digest(source, ())
    # `cp` keeps what an archive does not, such as hard links and extended attributes.
    copied = commands.run(["cp", "-a", source, draft], cwd=Path(os.sep))
    if not copied.ok:
        hint = "Fix that, then run the same command again."
        raise FailedError("disk_failed", f"it could not be copied: {copied.error_text}", hint)
    for path, _ in files.walk(draft):
        files.flush(draft / path)
    if scan.digest(source, ()) != before:
        hint = "Stop whatever is writing there, then run the same command again."
        raise FailedError("save_failed", f"files in {old_path(agent)} keep changing", hint)
    draft.rename(agent.worktree)
    files.flush(agent.home)


def put_back(agent: Agent) -> bool:
    """Undo a move that has not reached the home. Returns False if it is too late for that."""
    if os.path.lexists(agent.worktree / ".git"):
        return False
    if os.path.lexists(while_copied(agent)):
        while_copied(agent).rename(old_path(agent))
    lock = old_git_dir(agent) / "locked"
    is_still_there = layout.point_to_each_other(old_path(agent), old_git_dir(agent))
    if is_still_there and files.read(lock) == worktree.LOCK_REASON.encode():
        lock.unlink()
    return True


def register(agent: Agent) -> None:
    """Tell git where the worktree now is. Its index, reflog and settings are in its git dir."""
    git_dir = agent.checkout.git_dir
    with locks.repo(agent.context, f"registering {agent.worktree}"):
        if not git_dir.exists():
            if not old_git_dir(agent).is_dir():
                message = f"the worktree's git dir, {old_git_dir(agent)}, is gone"
                hint = f"Its files are in {agent.worktree}. Put the git dir back, or move them out."
                raise RefusedError("worktree_missing", message, hint)
            old_git_dir(agent).rename(git_dir)
        worktree.repair_pointers(agent.worktree, git_dir)
    if (git_dir / "config.worktree").exists():  # It would send git to the old path.
        unset = ("config", "--file", git_dir / "config.worktree", "--unset-all", "core.worktree")
        git(agent.repo, *unset, check=False, shield=True)
    submodules.reconnect(agent.worktree, git_dir)
    worktree.require_git_acts_here(agent)
