"""Asking the project's `commit-msg` hook about a message."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from agenthome.git import stale_locks
from agenthome.git.runner import git
from agenthome.project.context import Context
from agenthome.project.store import locks
from agenthome.util import files, parallel
from agenthome.util.text import uncoloured

_NAME, _FILE = "commit-msg", "COMMIT_EDITMSG"
_SECONDS_FOR_OTHER_GIT = 2


def exists(context: Context) -> bool:
    """From version 2.54, git also runs hooks that its config declares."""
    config = context.git_config
    folder = Path(config.get("core.hookspath", context.common / "hooks")).expanduser()
    is_declared = any(key.startswith("hook.") and value == _NAME for key, value in config.items())
    return is_declared or (context.repo / folder / _NAME).is_file()


def run(context: Context, message: str, author: Mapping[str, str]) -> tuple[bool, str]:
    """Returns True and the message, which the hook may edit, or False and what the hook said.

    It runs in the main checkout, so no unlanded code of an agent's runs with it.
    """
    timeout, text = context.settings.command_timeout, files.as_bytes(message + "\n")
    with (
        tempfile.TemporaryDirectory() as folder,
        locks.held(context, "message", "checking a commit's message", timeout),
        _copy_in_gits_file(context, text),
    ):
        files.write(file := Path(folder, _FILE), text)
        ran = git(
            context.repo,
            *("hook", "run", "--ignore-missing", _NAME, "--", file),
            env={**author, "GIT_EDITOR": ":"},
            hooks=True,
            check=False,
            timeout=timeout,
        )
        if ran.ok:
            return True, os.fsdecode(file.read_bytes()).strip()
    return False, uncoloured(ran.stderr).strip()


@contextmanager
def _copy_in_gits_file(context: Context, text: bytes) -> Iterator[None]:
    """Some hooks, such as a bare `commitlint --edit`, read git's own file and not their argument.

    A person's commit uses that file too. So it is left alone while a git is at work there, and
    nothing is ever read back from it.
    """
    file = context.common / _FILE
    if not parallel.wait_for(
        lambda: not stale_locks.is_git_at_work(context.repo), _SECONDS_FOR_OTHER_GIT
    ):
        yield
        return
    before = files.read(file)
    files.write(file, text)
    try:
        yield
    finally:
        if before is not None and files.read(file) == text:
            files.write(file, before)
