"""Checking out a new worktree's submodules."""

from collections.abc import Iterator
from pathlib import Path

from agenthome.git import gitconfig, layout
from agenthome.git.runner import git


def declared(checkout: Path) -> dict[str, str]:
    """The path of each submodule, by name."""
    if not (checkout / ".gitmodules").is_file():
        return {}
    return {
        key.removeprefix("submodule.").removesuffix(".path"): value
        for key, value in gitconfig.entries(checkout, "--file", ".gitmodules")
        if key.startswith("submodule.") and key.endswith(".path")
    }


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
