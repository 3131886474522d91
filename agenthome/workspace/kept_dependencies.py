"""The dependencies that one landing check installed, kept for the next.

They stay in that check's folder, and the next check uses the same folder, because a virtualenv
works only at the path where it was made. The caller holds the land lock.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from agenthome.errors import InputError
from agenthome.git.runner import git
from agenthome.process import project_hooks
from agenthome.state import agent_changes, jsonfile, locate
from agenthome.state.context import Context
from agenthome.toolchains import installs
from agenthome.util import files, path_patterns, trash

FOLDER = "kept"

# What package managers leave in a project. `.husky/_` holds hooks that husky installs.
_DEPENDENCIES = (
    *("**/node_modules", "**/.venv", "**/venv", "**/*.egg-info"),
    *("**/.yarn", "**/.pnp.*", "**/.husky/_"),
)


@dataclass(frozen=True)
class Kept:
    home: Path
    digest: str
    """Of `setup` and its inputs."""
    paths: tuple[str, ...]
    replace_setup: bool
    """Whether these paths are all that `setup` made, so that it need not run again."""


@dataclass(frozen=True)
class Installed:
    """What `setup` left, before the check could change it."""

    kept: Kept
    signatures: dict[str, str]


def folder_prefix(context: Context) -> str:
    """The start of the name of this team's folders for landing checks."""
    return f"agenthome-landing-{locate.fingerprint(context.store)}-"


def load(context: Context) -> Kept | None:
    """None if the folder is gone, or if the record came with a copy of another repo."""
    with suppress(InputError):
        kept = jsonfile.load(_path(context), Kept)
        if kept and kept.home.name.startswith(folder_prefix(context)):
            is_ours = files.is_real_folder(kept.home) and kept.home.stat().st_uid == os.getuid()
            return kept if is_ours else None
    return None


def take(context: Context) -> Kept | None:
    """Forget the record first. If this land is killed, the next one then starts from nothing."""
    kept = load(context)
    _path(context).unlink(missing_ok=True)
    return kept


def put_back(kept: Kept, worktree: Path) -> bool:
    """Move the dependencies into a new worktree. Returns whether `setup` can be skipped."""
    moves = [(kept.home / FOLDER / path, worktree / path) for path in kept.paths]
    if not all(_can_move(source, target, worktree) for source, target in moves):
        return False
    for source, target in moves:
        target.parent.mkdir(parents=True, exist_ok=True)
        source.rename(target)
    return kept.replace_setup


def not_from_git(worktree: Path) -> set[str]:
    """Each untracked, ignored or edited path, and all that is beside the worktree."""
    listed = git(worktree, "ls-files", "--others", "--modified", "--directory", "-z").fields
    return {
        *(path.rstrip("/") for path in listed),
        *(f"../{n}" for n in os.listdir(worktree.parent)),
    }


def after_setup(context: Context, worktree: Path, digest: str, before: set[str]) -> Installed:
    made = {path for path in not_from_git(worktree) - before if not path.endswith("__pycache__")}
    inside = (path for path in made if not path.startswith("../"))
    paths = sorted(p for p in inside if path_patterns.first_match(_DEPENDENCIES, p, folder=True))
    signatures = _signatures(worktree, paths)
    # Anything else that `setup` made, such as a build, may depend on the source. A `teardown` shows
    # that `setup` also starts something.
    replace_setup = (
        len(paths) == len(made)
        and not project_hooks.command(context, "teardown")
        and not installs.may_hold_source(worktree, signatures)
    )
    return Installed(Kept(worktree.parent, digest, tuple(paths), replace_setup), signatures)


def keep(context: Context, worktree: Path, installed: Installed) -> None:
    """Move the dependencies out of the worktree, less what the check added to them."""
    kept, now = installed.kept, _signatures(worktree, installed.kept.paths)
    if not kept.paths or any(now.get(path) != old for path, old in installed.signatures.items()):
        return  # There are none, or the check has changed them.
    for path in sorted(now.keys() - installed.signatures.keys()):
        if os.path.lexists(worktree / path):
            trash.discard(context.store, worktree / path)
    trash.discard(context.store, kept.home / FOLDER)
    for path in kept.paths:
        (kept.home / FOLDER / path).parent.mkdir(parents=True, exist_ok=True)
        (worktree / path).rename(kept.home / FOLDER / path)
    jsonfile.save(_path(context), kept)


def discard(context: Context) -> None:
    if kept := take(context):
        trash.discard(context.store, kept.home)
        context.note("removed the dependencies that the last landing check installed")


def _can_move(source: Path, target: Path, worktree: Path) -> bool:
    is_inside = target.parent.resolve().is_relative_to(worktree)
    return os.path.lexists(source) and is_inside and not os.path.lexists(target)


def _signatures(worktree: Path, paths: Sequence[str]) -> dict[str, str]:
    names = list(paths)
    for path in paths:
        if files.is_real_folder(worktree / path):
            names += (f"{path}/{name}" for name, _ in files.walk(worktree / path))
    # pnpm rewrites this file whenever it runs a script.
    return {
        name: "" if "/.pnpm-workspace-state" in name else agent_changes.signature(worktree / name)
        for name in names
    }


def _path(context: Context) -> Path:
    return context.store / "kept-dependencies.json"
