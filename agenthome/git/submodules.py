"""Checking out a new worktree's submodules."""

import os
from collections.abc import Iterator
from pathlib import Path

from agenthome.git import gitconfig, layout
from agenthome.git.runner import git
from agenthome.util import files


def declared(checkout: Path) -> dict[str, str]:
    """The path of each submodule, by name."""
    if not (checkout / ".gitmodules").is_file():
        return {}
    return {
        key.removeprefix("submodule.").removesuffix(".path"): value
        for key, value in gitconfig.entries(checkout, "--file", ".gitmodules")
        if key.startswith("submodule.") and key.endswith(".path")
    }


def git_dirs(git_dir: Path) -> list[str]:
    """The submodules' clones below a git dir, as paths relative to it."""
    heads = (head.parent for head in git_dir.glob("modules/**/HEAD"))
    return sorted(str(path.relative_to(git_dir)) for path in heads if layout.is_git_dir(path))


def reconnect(checkout: Path, git_dir: Path) -> None:
    """Point each submodule and its clone at each other, after both were moved."""
    for name, path in declared(checkout).items():
        folder, clone = (checkout / path).resolve(), (git_dir / "modules" / name).resolve()
        is_inside = folder.is_relative_to(checkout) and clone.is_relative_to(git_dir)
        if is_inside and (folder / ".git").is_file() and layout.is_git_dir(clone):
            files.write(folder / ".git", f"gitdir: {os.path.relpath(clone, folder)}\n")
            setting = ("core.worktree", os.path.relpath(folder, clone))
            git(checkout, "config", "--file", clone / "config", *setting)
            reconnect(folder, clone)


def register(checkout: Path) -> None:
    """Add each submodule's URL to the repo's config, unless it is already there."""
    git(checkout, "submodule", "init", check=False, shield=True)


def check_out(checkout: Path, source_git_dir: Path) -> Iterator[str]:
    """Check out each submodule, and yield a message for each one that fails.

    If `source_git_dir` already has a clone of a submodule, it is cloned from there.
    """
    for name, path in declared(checkout).items():
        if not (checkout / path).is_dir():  # Left out by a sparse checkout.
            continue
        local = source_git_dir / "modules" / name
        update = ("--literal-pathspecs", "submodule", "update", "--checkout", "--force")
        if layout.is_git_dir(local) and not (checkout / path / ".git").exists():
            url = dict(gitconfig.entries(checkout)).get(f"submodule.{name}.url")
            use_local = {f"submodule.{name}.url": str(local), "protocol.file.allow": "always"}
            git(checkout, *update, "--", path, config=use_local, check=False)
            if url and (checkout / path / ".git").exists():
                _set_origin(checkout / path, url)
        result = git(checkout, *update, "--", path, check=False)
        if result.status:
            yield f"submodule {path} was left empty: {result.error_text}"
        elif declared(checkout / path):
            register(checkout / path)
            yield from check_out(checkout / path, local)


def _set_origin(clone: Path, url: str) -> None:
    """Point a local clone back at the real URL.

    The URL may contain a token, so it is written to the file and never put on a command line.
    """
    git(clone, "config", "--unset-all", "remote.origin.url")
    if git_dir := layout.git_dir_of(clone):
        with (git_dir / "config").open("a", errors="surrogateescape") as file:
            file.write(gitconfig.text([("remote.origin.url", url)]))
