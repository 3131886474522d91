"""Having a person write a prompt in their editor."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from agenthome.cli.invocation import Invocation
from agenthome.errors import AgenthomeError, InputError
from agenthome.git.runner import git
from agenthome.project.config import load
from agenthome.util import files

_ADVICE = "<!-- Write the agent's task above. To cancel, leave it empty. -->"
_OTHER_WAYS = 'Give it as `agenthome new "PROMPT"`, or add --attach for an agent to talk to.'


@contextmanager
def prompt(cli: Invocation, *, keep: bool) -> Iterator[str]:
    """The text stays in a file until the block has ended well, so that no failure loses it."""
    editor, path = _editor(cli), _new_file()
    is_used = False
    try:
        yield _edit(editor, path)
        is_used = not keep
    finally:
        if is_used or not _remove_advice(path):
            path.unlink(missing_ok=True)
        else:
            cli.printer.remark(f"note: your prompt is saved: add `--goal-file {path}` to use it")


def _editor(cli: Invocation) -> str:
    """The one that git would use. With a dumb terminal, git does not fall back to vi."""
    env = {} if sys.stdin.isatty() else {"TERM": "dumb"}
    found = git(cli.path(os.curdir), "var", "GIT_EDITOR", env=env, check=False, discover=True)
    if not found.lines:
        raise InputError("usage", "no prompt was given", _OTHER_WAYS)
    return found.lines[0]


def _new_file() -> Path:
    folder = platformdirs.user_state_path("agenthome") / "prompts"
    folder.mkdir(parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(".md", "", folder)
    with open(descriptor, "w") as file:
        file.write(f"\n\n{_ADVICE}\n")
    return Path(name)


def _edit(editor: str, path: Path) -> str:
    # Ctrl-C is the editor's while it runs. A handler, since children inherit "ignore".
    before = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        stdin = None if sys.stdin.isatty() else subprocess.DEVNULL
        argv = ("sh", "-c", f'{editor} "$@"', editor, str(path))
        status = subprocess.run(argv, stdin=stdin, stdout=sys.stderr, check=False).returncode
    finally:
        signal.signal(signal.SIGINT, before)
    if status != 0:
        message = f"the editor, {editor}, exited with status {status}, so no agent was added"
        raise InputError("usage", message, f"Check $EDITOR and git's core.editor. {_OTHER_WAYS}")
    if not _remove_advice(path):
        raise InputError("usage", "the prompt is empty, so no agent was added", _OTHER_WAYS)
    return load.read_text(path)


def _remove_advice(path: Path) -> bool:
    """Returns whether the file holds anything else."""
    try:
        text = load.read_text(path).replace(_ADVICE, "")
    except AgenthomeError:
        return path.exists()
    files.write(path, text, 0o600)
    return bool(text.strip())
