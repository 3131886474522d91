"""Building a merge away from any checkout, and then moving a checkout onto it."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from agenthome.errors import CheckError, FailedError, RefusedError, some
from agenthome.git import refs, status, trees
from agenthome.git.runner import git
from agenthome.state import agent_changes


def merged_tree(repo: Path, ours: str, theirs: str, between: tuple[str, str], hint: str) -> str:
    result = trees.merge(repo, ours, theirs)
    if result.conflicts:
        message = f"{between[0]} and {between[1]} conflict in {some(result.conflicts, 20)}"
        raise CheckError("conflict", message, hint, between=between, paths=result.conflicts)
    return result.tree


def commit(where: Path, tree: str, parents: Iterable[str], message: str, sign: bool) -> str:
    """Git takes the author from `where`'s settings. Unlike `commit`, it signs only when told."""
    options = [word for parent in parents for word in ("-p", parent)] + (["-S"] if sign else [])
    text = message.encode(errors="surrogateescape")
    return git(where, "commit-tree", *options, tree, stdin=text).text


def require_no_overlap(checkout: Path, git_dir: Path, old: str, new: str) -> None:
    """Refuse if moving a checkout would disturb anything uncommitted there, ignored or not."""
    if paused := status.paused_operation(git_dir):
        message = f"a {paused} is paused in {checkout}"
        raise RefusedError("paused_operation", message, "Finish or abort it first.")
    changes = trees.changes(checkout, old, new)
    seen = agent_changes.of_checkout(checkout)
    loose = {path.rstrip("/") for path in seen.uncommitted}
    replaced = {change.path for change in changes if change.kind == "D"}
    overlap = [
        change.path
        for change in changes
        if loose.intersection([change.path, *map(str, Path(change.path).parents)])
        or (change.kind == "A" and _is_occupied(checkout, change.path, replaced))
    ]
    if overlap:
        # A git that was killed between the files and the branch leaves the merge itself staged.
        unlike_merge = {change.path for change in trees.staged_changes(checkout, new)}
        is_done = seen.staged - unlike_merge - seen.edited - seen.untracked
        overlap = [path for path in overlap if path not in is_done]
    if overlap:
        message = f"uncommitted changes in {checkout} overlap the merge: {some(overlap)}"
        raise RefusedError("overlap", message, "Commit them or move them away.", paths=overlap)


def fast_forward(checkout: Path, old: str, new: str, why: str) -> None:
    options = ("--ff-only", "--quiet", "--no-autostash", "--no-overwrite-ignore", "--no-squash")
    move(checkout, old, new, "merge", *options, new, env={"GIT_REFLOG_ACTION": why}, hooks=True)


def move(
    checkout: Path,
    old: str,
    new: str,
    *command: str,
    env: Mapping[str, str] | None = None,
    hooks: bool = False,
) -> None:
    """Run a git command that takes a checkout from `old` to `new`, wholly or not at all.

    Git updates the files and then the branch. A kill must not reach it in between, and if the
    branch is locked or a hook refuses, the files must go back.
    """
    try:
        git(checkout, *command, env=env, config=refs.PATIENCE, hooks=hooks, shield=True)
    except FailedError:
        if refs.resolve(checkout, "HEAD") == old:
            back = ("read-tree", "-m", "-u", "--no-recurse-submodules", new, old)
            git(checkout, "update-index", "-q", "--refresh", check=False, shield=True)
            git(checkout, *back, check=False, shield=True)
        raise


def _is_occupied(checkout: Path, path: str, replaced: set[str]) -> bool:
    if (checkout / path).is_dir() or replaced.intersection(map(str, Path(path).parents)):
        return False  # A folder may be giving way to a file, or a link to a folder. Git judges.
    return (checkout / path).exists() or (checkout / path).is_symlink()
