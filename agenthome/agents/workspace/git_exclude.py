"""Keeping homes out of `git status`.

The rules go in `info/exclude`: `git clean` could delete an untracked `.gitignore`, and a tracked
one belongs to the user. The caller must hold the repo lock to write it.
"""

import os
from pathlib import Path

from agenthome.git import gitconfig
from agenthome.git.runner import git
from agenthome.project.context import Context
from agenthome.util import files

_LABEL = b"# agenthome\n"


def add(context: Context, folder: Path) -> None:
    """Exclude a home, or another folder that agenthome created."""
    in_homes = folder.is_relative_to(context.homes) and _is_only_for_homes(context)
    if rule := _rule(context, context.homes if in_homes else folder):
        text = files.read(_path(context)) or b""
        if rule.rstrip() not in text.splitlines():
            separator = b"" if text.endswith(b"\n") or not text else b"\n"
            files.write(_path(context), text + separator + _LABEL + rule)


def remove(context: Context, folder: Path) -> None:
    """Drop a rule for this one folder, so that it hides nothing the user puts there later."""
    text = files.read(_path(context)) if context.main_checkout else None
    if text and (rule := _rule(context, folder)) and _LABEL + rule in text:
        files.write(_path(context), text.replace(_LABEL + rule, b""))


def _is_only_for_homes(context: Context) -> bool:
    """If `homes_dir` holds tracked files, excluding all of it would hide the user's new files."""
    if context.main_checkout is None or context.main_checkout not in context.homes.parents:
        return False
    return not git(
        context.main_checkout, "--literal-pathspecs", "ls-files", "-z", "--", context.homes
    ).raw


def _rule(context: Context, folder: Path) -> bytes | None:
    if context.main_checkout is None or context.main_checkout not in folder.parents:
        return None
    literal = gitconfig.literal_pattern(folder.relative_to(context.main_checkout).as_posix())
    return os.fsencode(f"/{literal}/\n")


def _path(context: Context) -> Path:
    return (context.common / "info/exclude").resolve()
