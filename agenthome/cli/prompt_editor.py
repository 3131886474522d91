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
from agenthome.tasks import limits
from agenthome.util import editor, files

_ADVICE = "<!-- Write the agent's task above. To cancel, leave it empty. -->"
_OTHER_WAYS = 'run `agenthome new "PROMPT"`, or add --attach for an agent to talk to'


@contextmanager
def prompt(cli: Invocation, *, keep: bool) -> Iterator[str]:
    """The text stays in a file until the block has ended well, so that no failure loses it."""
    command, path = _editor(cli), _new_file()
    is_used = False
    try:
        yield _edit(command, path)
        is_used = not keep
    finally:
        if is_used or not _remove_advice(path):
            path.unlink(missing_ok=True)
        else:
            cli.printer.remark(f"note: your prompt is saved: add `--goal-file {path}` to use it")


def _editor(cli: Invocation) -> tuple[str, ...]:
    found = git(cli.path(os.curdir), "config", "core.editor", check=False, discover=True)
    return editor.command(
        {"core.editor": found.text}, _OTHER_WAYS, "vi" if sys.stdin.isatty() else ""
    )


def _new_file() -> Path:
    folder = platformdirs.user_state_path("agenthome") / "prompts"
    folder.mkdir(parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(".md", "", folder)
    with open(descriptor, "w") as file:
        file.write(f"\n\n{_ADVICE}\n")
    return Path(name)


def _edit(command: tuple[str, ...], path: Path) -> str:
    # Ctrl-C is the editor's while it runs. A handler, since children inherit "ignore".
    before = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        stdin = None if sys.stdin.isatty() else subprocess.DEVNULL
        argv = (*command, str(path))
        status = subprocess.run(argv, stdin=stdin, stdout=sys.stderr, check=False).returncode
    finally:
        signal.signal(signal.SIGINT, before)
    if status != 0:
        message = f"your editor exited with status {status}, so no agent was added"
        raise InputError("usage", message, f"Check $VISUAL and $EDITOR, or {_OTHER_WAYS}.")
    if not _remove_advice(path):
        hint = f"Write the task and save the file, or {_OTHER_WAYS}."
        raise InputError("usage", "the prompt is empty, so no agent was added", hint)
    with limits.reading_goal():
        return load.read_text(path)


def _remove_advice(path: Path) -> bool:
    """Returns whether the file holds anything else."""
    try:
        text = load.read_text(path).replace(_ADVICE, "")
    except AgenthomeError:
        return path.exists()
    files.write(path, text, 0o600)
    return bool(text.strip())
