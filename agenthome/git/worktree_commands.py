"""Creating worktrees. Never run `git worktree prune`: it would also drop the user's worktrees."""

import os
from contextlib import suppress
from pathlib import Path

from agenthome.errors import RefusedError
from agenthome.git import refs
from agenthome.git.runner import failure, git

# A checkout process often waits for the disk, so two for each core are quicker than one.
PARALLEL = {"checkout.workers": str(min(2 * (os.cpu_count() or 1), 32))}


def register(repo: Path, slot: str, path: Path, commit: str, reason: str) -> None:
    """Register an empty, locked worktree whose git dir is `worktrees/<slot>`.

    Git names the git dir after the worktree's folder, and reuses such names. So the folder is
    created with the slot's name, and then moved to `path`.
    """
    initial_path = path.with_name(slot)
    options = ("--no-checkout", "--detach", "--lock", "--reason", reason)
    git(repo, "worktree", "add", *options, initial_path, commit, shield=True)
    git(repo, "worktree", "move", "--force", "--force", initial_path, path, shield=True)


def require_git_acts_here(worktree: Path, common: Path) -> None:
    """Refuse unless git, when run in this folder, acts on this folder and this repo."""
    options = ("--path-format=absolute", "--git-common-dir", "--show-toplevel")
    result = git(worktree, "rev-parse", *options, check=False)
    expected = [_device_and_inode(common), _device_and_inode(worktree)]
    if result.ok and list(map(_device_and_inode, result.lines)) == expected:
        return
    detail = f"it acts on {result.lines[-1]}" if result.ok else result.error_text
    raise RefusedError(
        "worktree_misdirected",
        f"git in {worktree} does not act on that folder: {detail}",
        "Look for core.worktree or core.bare in `git config --show-origin --list` there. With "
        "extensions.worktreeConfig on, they belong in the main checkout's own config.worktree.",
    )


def _device_and_inode(folder: str | Path) -> tuple[int, int] | None:
    """Identifies a folder, whichever path is used to reach it."""
    with suppress(OSError):
        info = os.stat(folder)
        return info.st_dev, info.st_ino
    return None


def attach(worktree: Path, branch: str) -> None:
    git(worktree, "symbolic-ref", "-m", "agenthome", "HEAD", refs.HEADS + branch, shield=True)


def check_out(worktree: Path, *revisions: str) -> None:
    """Make the index and the tracked files match a commit.

    Given two commits, switch from the first to the second.
    """
    mode = "-m" if len(revisions) == 2 else "--reset"
    git(worktree, "read-tree", mode, "-u", "--no-recurse-submodules", *revisions, config=PARALLEL)


def add_missing_files(worktree: Path) -> None:
    """Write each tracked file that is not on disk. Existing files are not changed."""
    git(worktree, "sparse-checkout", "reapply", check=False)  # It fails if the tree is not sparse.
    # The status is 1 if any file was there already.
    written = git(worktree, "checkout-index", "--all", "--index", "--quiet", check=False)
    if written.status and written.stderr.strip():
        raise failure("checkout-index", written)


def run_post_checkout(worktree: Path, commit: str) -> None:
    """Run the project's hook just as `git worktree add` would."""
    arguments = ("0" * len(commit), commit, "1")
    git(worktree, "hook", "run", "--ignore-missing", "post-checkout", "--", *arguments, hooks=True)


def checkouts_of(repo: Path, branch: str, main: Path | None) -> list[Path]:
    """The checkouts that have a branch checked out."""
    rows = git(repo, "worktree", "list", "--porcelain", "-z").fields
    checkouts, path = [], repo
    for number, row in enumerate(rows):
        if row.startswith("worktree "):
            # With a separate git dir, git lists the git dir instead of the main checkout.
            path = main if number == 0 and main else Path(row.removeprefix("worktree "))
        elif row == f"branch {refs.HEADS}{branch}":
            checkouts.append(path)
    return checkouts
