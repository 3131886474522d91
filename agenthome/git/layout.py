"""Reading git's pointer files directly. This is faster than git, and works when git fails."""

import os
from pathlib import Path


def read_pointer(file: Path, prefix: str = "") -> Path | None:
    """Where a `.git`, `commondir` or `gitdir` file points."""
    try:
        text = os.fsdecode(file.read_bytes()).rstrip("\r\n")
    except OSError:
        return None
    if not text or not text.startswith(prefix) or "\0" in text:
        return None
    return Path(os.path.realpath(file.parent / text.removeprefix(prefix)))


def git_dir_of(checkout: Path) -> Path | None:
    """The git dir of a folder that is the top of a checkout."""
    dot_git = checkout / ".git"
    if not os.path.isdir(dot_git):
        return read_pointer(dot_git, "gitdir: ")
    return dot_git.resolve() if is_git_dir(dot_git) else None


def common_dir_of(git_dir: Path) -> Path:
    return read_pointer(git_dir / "commondir") or git_dir


def is_git_dir(folder: Path) -> bool:
    return all(os.path.exists(folder / name) for name in ("HEAD", "objects", "refs"))


def is_git_dir_itself(folder: Path) -> bool:
    """Whether a folder is a repo's or a worktree's git dir, as opposed to a checkout."""
    if os.path.lexists(folder / ".git"):
        return False
    return is_git_dir(folder) or all((folder / name).is_file() for name in ("HEAD", "commondir"))


def loose_ref(where: Path, ref: str) -> str | None:
    """The text in the file of HEAD or a shared ref. Empty if it has no file, as when it is packed.

    None means that only git can tell.
    """
    git_dir = where if is_git_dir_itself(where) else git_dir_of(where)
    if git_dir is None or ".." in ref or "\0" in ref:
        return None
    common = common_dir_of(git_dir)
    path = (git_dir if ref == "HEAD" else common) / ref
    if not is_git_dir(common) or (common / "reftable").exists() or os.path.islink(path):
        return None
    try:
        return os.fsdecode(path.read_bytes().rstrip()) or None
    except OSError as error:
        return "" if isinstance(error, FileNotFoundError) else None


def point_to_each_other(worktree: Path, git_dir: Path) -> bool:
    """Whether a worktree and a git dir point to each other. If not, git may use another repo."""
    return (
        not worktree.is_symlink()
        and read_pointer(worktree / ".git", "gitdir: ") == git_dir
        and read_pointer(git_dir / "gitdir") == worktree / ".git"
    )


def linked_worktrees(common: Path) -> dict[Path, Path]:
    """The folder of each linked worktree, by its git dir."""
    dot_gits = {entry: read_pointer(entry / "gitdir") for entry in common.glob("worktrees/*")}
    return {git_dir: dot_git.parent for git_dir, dot_git in dot_gits.items() if dot_git}
