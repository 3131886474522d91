"""Whether moving a checkout to another commit would overwrite uncommitted work."""

from pathlib import Path

from agenthome.errors import RefusedError, short_list
from agenthome.git import layout, status, submodules, trees
from agenthome.git.trees import Change
from agenthome.project.store import agent_changes


def require_none(checkout: Path, old: str, new: str) -> list[Change]:
    """Refuse if it would, even an ignored file. Returns the changes that git will have to make."""
    if paused := status.paused_operation(layout.git_dir_of(checkout) or checkout):
        message = f"a {paused} is paused in {checkout}"
        raise RefusedError("paused_operation", message, "Finish or abort it first.")
    changes = trees.changes(checkout, old, new)
    top_names = {change.path.partition("/")[0] for change in changes}
    current = agent_changes.of_checkout(checkout, within=top_names)
    uncommitted = {path.rstrip("/") for path in current.uncommitted}
    deleted = {change.path for change in changes if change.kind == "D"}
    overlap = [
        change.path
        for change in changes
        if uncommitted.intersection([change.path, *map(str, Path(change.path).parents)])
        or (change.kind == "A" and _is_occupied(checkout, change.path, deleted))
    ]
    if not overlap:
        return changes
    # What is staged exactly as the merge has it cannot be lost.
    differs_from_merge = {change.path for change in trees.staged_changes(checkout, new)}
    already_merged = current.staged - differs_from_merge - current.edited - current.untracked
    behind = {
        path
        for path, commit in submodules.pointers(checkout).items()
        if path in overlap
        and path not in current.staged
        and submodules.is_only_behind(checkout, path, commit)
    }
    if overlap := [path for path in overlap if path not in already_merged and path not in behind]:
        message = f"uncommitted changes in {checkout} overlap the merge: {short_list(overlap)}"
        hint = "Commit or stash those changes, or move the files elsewhere, then try again."
        raise RefusedError("overlap", message, hint, paths=overlap)
    return [change for change in changes if change.path not in already_merged]


def _is_occupied(checkout: Path, path: str, deleted: set[str]) -> bool:
    if (checkout / path).is_dir() or deleted.intersection(map(str, Path(path).parents)):
        # The merge may replace a folder with a file, or a link with a folder. Let git decide.
        return False
    return (checkout / path).exists() or (checkout / path).is_symlink()
