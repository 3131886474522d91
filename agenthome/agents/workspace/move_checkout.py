"""Moving a checkout to another commit, completely or not at all, and keeping uncommitted work."""

from collections.abc import Mapping
from pathlib import Path

from agenthome.errors import FailedError, RefusedError, short_list
from agenthome.git import refs, status, trees
from agenthome.git.runner import git
from agenthome.project.agent import Agent
from agenthome.project.store import agent_changes, locks


def require_no_overlap(checkout: Path, git_dir: Path, old: str, new: str) -> None:
    """Refuse if moving a checkout would overwrite uncommitted files, including ignored ones."""
    if paused := status.paused_operation(git_dir):
        message = f"a {paused} is paused in {checkout}"
        raise RefusedError("paused_operation", message, "Finish or abort it first.")
    changes = trees.changes(checkout, old, new)
    current = agent_changes.of_checkout(checkout)
    uncommitted = {path.rstrip("/") for path in current.uncommitted}
    deleted = {change.path for change in changes if change.kind == "D"}
    overlap = [
        change.path
        for change in changes
        if uncommitted.intersection([change.path, *map(str, Path(change.path).parents)])
        or (change.kind == "A" and _is_occupied(checkout, change.path, deleted))
    ]
    if overlap:
        # If git was killed after updating the files but before moving the branch, the merge's own
        # changes are left staged. They are not anyone's uncommitted work.
        differs_from_merge = {change.path for change in trees.staged_changes(checkout, new)}
        already_merged = current.staged - differs_from_merge - current.edited - current.untracked
        overlap = [path for path in overlap if path not in already_merged]
    if overlap:
        message = f"uncommitted changes in {checkout} overlap the merge: {short_list(overlap)}"
        hint = "Commit those changes or move the files elsewhere, then try again."
        raise RefusedError("overlap", message, hint, paths=overlap)


def fast_forward(
    checkout: Path, old: str, new: str, reflog_action: str, *, hooks: bool = True
) -> None:
    options = ("--ff-only", "--quiet", "--no-autostash", "--no-overwrite-ignore", "--no-squash")
    env = {"GIT_REFLOG_ACTION": reflog_action}
    _move(checkout, old, new, "merge", *options, new, env=env, hooks=hooks)


def reset_branch(agent: Agent, old: str, new: str) -> None:
    """Put an agent's branch on `new`. The caller knows that the work in `old` is safe elsewhere."""
    checkout = agent.checkout
    require_no_overlap(checkout.path, checkout.git_dir, old, new)
    command = ("checkout", "-q", "--no-overwrite-ignore", "-B", checkout.branch, new)
    with locks.repo(agent.context, f"moving {agent.name}'s branch"):
        if refs.resolve(checkout.path, "HEAD") != old:
            message = f"{agent.name} has just made another commit"
            raise RefusedError("branch_moved", message, "Run this again.")
        _move(checkout.path, old, new, *command)


def _move(
    checkout: Path,
    old: str,
    new: str,
    *command: str,
    env: Mapping[str, str] | None = None,
    hooks: bool = False,
) -> None:
    """Run a git command that takes a checkout from `old` to `new`, completely or not at all.

    Git updates the files first and the branch second, so it is shielded from being killed in
    between. If the branch is locked or a hook refuses the update, the files are changed back.
    """
    try:
        git(checkout, *command, env=env, config=refs.LOCK_TIMEOUTS, hooks=hooks, shield=True)
    except FailedError:
        if refs.resolve(checkout, "HEAD") == old:
            undo = ("read-tree", "-m", "-u", "--no-recurse-submodules", new, old)
            git(checkout, "update-index", "-q", "--refresh", check=False, shield=True)
            git(checkout, *undo, check=False, shield=True)
        raise


def _is_occupied(checkout: Path, path: str, deleted: set[str]) -> bool:
    if (checkout / path).is_dir() or deleted.intersection(map(str, Path(path).parents)):
        # The merge may replace a folder with a file, or a link with a folder. Let git decide.
        return False
    return (checkout / path).exists() or (checkout / path).is_symlink()
