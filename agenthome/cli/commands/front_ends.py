"""The commands that start another way to use the team."""

import os
import sys

import typer

from agenthome.cli.commands.define import command, option
from agenthome.cli.invocation import Invocation, text_or_stdin
from agenthome.errors import InputError


@command("dashboard", json=False)
def dashboard(cli: Invocation) -> None:
    """Watch the whole team live, and act on the agents that need you.

    This needs a terminal.
    """
    streams = (sys.stdin, sys.stdout, sys.stderr)
    if not all(stream.isatty() for stream in streams) or os.environ.get("TERM") == "dumb":
        hint = "In a script, use `agenthome team list --json` and `agenthome events --follow`."
        raise InputError("usage", "the dashboard needs a terminal that it can draw on", hint)
    from agenthome.cli.dashboard import app

    raise typer.Exit(app.run(str(cli.path("."))))


@command("mcp", json=False)
def mcp(cli: Invocation) -> None:
    """Run an MCP server that offers the commands as tools.

    The server talks on stdin and stdout. It needs agenthome to be installed with
    the `mcp` extra.
    """
    try:
        from agenthome.cli.mcp.server import serve
    except ImportError as error:
        message = f"this needs version 2 of the `mcp` package: {error}"
        hint = "Install agenthome with its extra: `pip install '.[mcp]'` in its checkout."
        raise InputError("mcp_missing", message, hint) from None
    serve(str(cli.path(".")))


@command("worktree-hook", json=False)
def worktree_hook(
    cli: Invocation,
    profile: str = option("--profile PROFILE", "The profile for a new agent.", "developer"),
) -> None:
    """Add or retire an agent for `claude --worktree`.

    Claude Code runs this as a hook, and passes the event on stdin.
    """
    from agenthome.cli import worktree_hook

    event = "" if sys.stdin.isatty() else text_or_stdin("-", "the event")
    cli.answer({}, worktree_hook.handle(cli, event, profile))
