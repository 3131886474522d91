"""A checkout's submodules: filling them, and telling one that is behind from one that has work."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from agenthome.git import gitconfig, layout, objects, status
from agenthome.git.runner import git
from agenthome.util import files

_FETCH_SECONDS = 600
# What git writes to a clone's config by itself, and common additions. We run git with no hooks.
_HARMLESS_SETTINGS = re.compile(
    r"""core\.(repositoryformatversion|filemode|bare|logallrefupdates|worktree|symlinks|ignorecase
        |precomposeunicode|autocrlf|hookspath)
    |extensions\.(objectformat|refstorage|partialclone|relativeworktrees|submodulepathconfig)
    |remote\..+\.(url|pushurl|fetch|tagopt|promisor|partialclonefilter)
    |submodule\.(.+\.)?(url|active|branch|gitdir|update)
    |lfs\.(repositoryformatversion|.+\.access|.+\.locksverify)
    |(branch|user|pull|push)\..+""",
    re.VERBOSE,
)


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


def check_out(
    checkout: Path, source_git_dir: Path, only: Collection[str] | None = None
) -> Iterator[str]:
    """Check out each submodule, or those at the paths in `only`. Yields a message for each failure.

    If `source_git_dir` already has a clone of a submodule, it is cloned from there.
    """
    for name, path in declared(checkout).items():
        if only is not None and path not in only:
            continue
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


def pointers(checkout: Path) -> dict[str, str]:
    """The commit that the index has for each submodule, by path."""
    entries = status.index_entries(checkout)
    return {e.path: e.id for e in entries if e.mode == status.SUBMODULE and e.stage == "0"}


def pointers_in(repo: Path, commit: str) -> dict[str, str]:
    """Like `pointers`, for a commit."""
    entries = objects.entries(repo, commit)
    return {path: entry.id for path, entry in entries.items() if entry.mode == status.SUBMODULE}


def unusual_settings(clone: Path) -> list[str]:
    """The keys that could name a command, in the config of a clone and of those nested in it."""
    configs = (clone / folder / "config" for folder in (".", *git_dirs(clone)))
    keys = {key for config in configs for key, _ in gitconfig.entries(clone, "--file", str(config))}
    return sorted(key for key in keys if not _HARMLESS_SETTINGS.fullmatch(key))


def is_filled(checkout: Path, path: str) -> bool:
    """Git writes the index last, so a clone that has none was cut short."""
    git_dir = layout.git_dir_of(checkout / path)
    is_inside = (checkout / path).resolve() == checkout.resolve() / path
    return is_inside and git_dir is not None and (git_dir / "index").exists()


def is_only_behind(checkout: Path, path: str, wanted: str, previous: str | None = None) -> bool:
    """Whether a submodule has no edits, and is where its parent left it, not where someone put it.

    The parent points at `wanted`. If it has only just moved, it pointed at `previous` before.
    """
    if not is_filled(checkout, path):
        return False
    folder = checkout / path
    current = status.status(folder)
    if current.head is None or current.staged or current.untracked or status.hidden_edits(folder):
        return False
    if status.paused_operation(layout.git_dir_of(folder) or folder):
        return False
    nested = pointers(folder) if current.edited else {}
    if not all(p in nested and is_only_behind(folder, p, nested[p]) for p in current.edited):
        return False
    if current.head in (wanted, previous):
        return True
    if any(commit == wanted and action != "clone" for commit, action in _reflog(folder)):
        return False  # It has been there, so someone took it elsewhere.
    search = ("log", "-1", "-m", "--format=%H", "-s", f"--find-object={current.head}", "HEAD")
    return bool(git(checkout, "--literal-pathspecs", *search, "--", path).text)


def has_own_commits(folder: Path, wanted: str) -> bool:
    """Whether leaving HEAD for `wanted` would drop commits that were made here, and not pushed."""
    dropped = git(folder, "rev-list", "HEAD", "--not", wanted, "--remotes", "--").lines
    made = {commit for commit, action in _reflog(folder) if action not in ("clone", "checkout")}
    return not made.isdisjoint(dropped)


def fetch(folder: Path, commit: str, local: Path) -> str | None:
    """Get a commit from the clone `local`, or else from the origin. Returns why not, on failure."""
    sources = [("origin",), ("origin", commit)]
    if layout.is_git_dir(local):
        sources.insert(0, (str(local), commit))
    failure = ""
    for source in sources:
        if objects.kinds(folder, [commit]):
            return None
        command = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", *source)
        config = {"protocol.file.allow": "always"}
        failure = git(
            folder, *command, config=config, check=False, timeout=_FETCH_SECONDS
        ).error_text
    return None if objects.kinds(folder, [commit]) else failure


def _reflog(folder: Path) -> list[tuple[str, str]]:
    """Each commit that HEAD has been at, and the command that took it there."""
    rows = git(folder, "log", "--walk-reflogs", "--format=%H:%gs:", "HEAD", "--", check=False).lines
    return [(commit, action) for commit, action, *_ in (row.split(":") for row in rows)]


def _set_origin(clone: Path, url: str) -> None:
    """Point a local clone back at the real URL.

    The URL may contain a token, so it is written to the file and never put on a command line.
    """
    git(clone, "config", "--unset-all", "remote.origin.url")
    if git_dir := layout.git_dir_of(clone):
        with (git_dir / "config").open("a", errors="surrogateescape") as file:
            file.write(gitconfig.text([("remote.origin.url", url)]))
