"""The commands that take a person to an agent's window or worktree."""

import os
import sys

from agenthome.cli.commands.define import NAME_OR_HERE, command, named_or_here, option
from agenthome.cli.invocation import Invocation, attach_environment
from agenthome.errors import InputError


@command("attach")
def attach(cli: Invocation, name: str | None = NAME_OR_HERE) -> None:
    """Go to a running agent's window, to watch it or talk to it.

    The window's status line shows the keys that leave it, which are usually
    Ctrl-B and then D. The agent keeps running. With --json, this only prints the
    tmux command.
    """
    name = named_or_here(cli, name)
    argv = cli.team.attach_command(name)
    if cli.printer.as_json:
        cli.answer({"agent": name, "argv": argv})
        return
    if not sys.stdin.isatty():
        hint = f"Run it in one, or read the window with `agenthome team logs {name}`."
        raise InputError("usage", "attach needs a terminal", hint)
    cli.printer.remark(_how_to_leave(name, argv))
    cli.replace_process(argv, os.sep, attach_environment(argv))


@command("open")
def open_(
    cli: Invocation,
    name: str | None = NAME_OR_HERE,
    shell: bool = option("--shell", "Start your shell there, and not your editor."),
) -> None:
    """Open an agent's worktree in your editor, or in a shell.

    The editor is $VISUAL, $EDITOR or git's core.editor. You keep your own
    environment, and are the author of what you commit. With --json, this only
    prints the command.
    """
    name = named_or_here(cli, name)
    prepared = cli.team.open_command(name, shell=shell)
    if cli.printer.as_json:
        cli.answer({"agent": name, "argv": prepared.argv, "cwd": prepared.cwd})
        return
    if shell and sys.stdin.isatty():
        cli.printer.remark(f"This is your own shell, in {name}'s worktree. `exit` leaves it.")
    cli.replace_process(prepared.argv, str(prepared.cwd), prepared.env)


def _how_to_leave(name: str, argv: list[str]) -> str:
    if "switch-client" in argv:
        keys = "your tmux prefix, then Shift-L"
    elif os.environ.get("TMUX"):  # The outer tmux takes the first press.
        keys = "your tmux prefix twice, then D"
    else:
        keys = "Ctrl-B (the tmux prefix), then D"
    return f"To leave {name}'s window, press {keys}."
