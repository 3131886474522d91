"""Which `agenthome.toml` files apply to a command. None is skipped without a word."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from agenthome.errors import InputError, RefusedError
from agenthome.git import refs, worktree_commands
from agenthome.project.config import settings
from agenthome.project.config.settings import FILE
from agenthome.project.context import Context
from agenthome.project.store import identity


def of_project(context: Context) -> dict[str, Any]:
    own = settings.read(context.root / FILE)
    if not context.has_repo:
        return own
    _refuse_in_subproject(context)
    project = settings.merge(_of_main_elsewhere(context, own), own)
    for folder in (context.place.checkout, context.place.outside):
        if folder and folder != context.root:
            _warn_if_it_differs(context, folder / FILE, project)
    return project


def checkout(context: Context) -> Path | None:
    """Where a person has the project's files. In a bare repo, that is main's worktree, if any."""
    if context.main_checkout or not context.has_repo:
        return context.main_checkout
    main = _main_branch(context, settings.read(context.root / FILE))
    return _worktree_of_bare_repo(context, main) if main else None


def to_edit(context: Context) -> Path:
    own = context.root / FILE
    return own if os.path.lexists(own) else (checkout(context) or context.root) / FILE


def _of_main_elsewhere(context: Context, own: dict[str, Any]) -> dict[str, Any]:
    """Main's settings, if the repo is bare or its checkout is on another branch."""
    main = _main_branch(context, own)
    if not main or (context.main_checkout and refs.points_at(context.root, "HEAD") == main):
        return {}
    if worktree := _worktree_of_bare_repo(context, main):
        return settings.read(worktree / FILE)
    tip = refs.unchecked_tip(context.repo, main)
    return settings.in_commit(context.repo, tip, f"{FILE} on {main}") if tip else {}


def _main_branch(context: Context, own: dict[str, Any]) -> str | None:
    named = own.get("main_branch") or context.user_settings.get("main_branch")
    return named or context.usual_main_branch


def _worktree_of_bare_repo(context: Context, main: str) -> Path | None:
    if context.main_checkout:
        return None
    found = worktree_commands.checkouts_of(context.repo, main, None)
    return next((f for f in found if f.is_dir() and not identity.enclosing_home(f)), None)


def _refuse_in_subproject(context: Context) -> None:
    start, top = context.place.start, context.place.checkout
    for folder in (start, *start.parents):
        if top in folder.parents and (folder / FILE).is_file() and folder != settings.user_folder():
            raise RefusedError(
                "settings_ignored",
                f"{folder / FILE} would be ignored: a repo has one {FILE}, at its top",
                f"Move its settings to {top}/{FILE}, or run this in {top}.",
            )


def _warn_if_it_differs(context: Context, path: Path, project: dict[str, Any]) -> None:
    """The file is in a person's other worktree, or in the folder where `--repo` was given."""
    with suppress(InputError):
        if settings.merge(project, settings.read(path)) == project:
            return
    if path.parent != checkout(context):
        context.warn(f"{path} is not read for this repo, whose settings are in {to_edit(context)}")
