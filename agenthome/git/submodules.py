"""Filling in a new worktree's submodules."""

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
    """Note each submodule's URL in the repo's config, where it is not there already."""
    git(checkout, "submodule", "init", check=False, shield=True)


def fill(checkout: Path, donor: Path) -> Iterator[str]:
    """Check out each submodule, cloning from `donor`'s copy where it has one. Yields failures."""
    for name, path in declared(checkout).items():
        if not (checkout / path).is_dir():  # Left out by a sparse checkout.
            continue
        local = donor / "modules" / name
        update = ("--literal-pathspecs", "submodule", "update", "--checkout", "--force")
        if layout.is_git_dir(local) and not (checkout / path / ".git").exists():
            url = dict(gitconfig.entries(checkout)).get(f"submodule.{name}.url")
            nearby = {f"submodule.{name}.url": str(local), "protocol.file.allow": "always"}
            git(checkout, *update, "--", path, config=nearby, check=False)
            if url and (checkout / path / ".git").exists():
                _set_origin(checkout / path, url)
        result = git(checkout, *update, "--", path, check=False)
        if result.status:
            yield f"submodule {path} was left empty: {result.error_text}"
        elif declared(checkout / path):
            register(checkout / path)
            yield from fill(checkout / path, local)


def _set_origin(clone: Path, url: str) -> None:
    """Point a local clone back at the real URL. It is written directly: it may hold a token."""
    git(clone, "config", "--unset-all", "remote.origin.url")
    if git_dir := layout.git_dir_of(clone):
        with (git_dir / "config").open("a", errors="surrogateescape") as file:
            file.write(gitconfig.text([("remote.origin.url", url)]))
