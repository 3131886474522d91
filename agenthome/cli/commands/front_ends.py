"""The top-level commands that start another way to use the team."""

import os
import sys
from typing import Annotated

import typer

from agenthome.cli.common import open_team, read_stdin, resolve_path
from agenthome.errors import InputError

app = typer.Typer()


@app.command()
def dashboard(ctx: typer.Context) -> None:
    """Watch the whole team live, and act on the agents that need you.

    This needs a terminal.
    """
    from agenthome.cli.dashboard import app as dashboard_app

    streams = (sys.stdin, sys.stdout, sys.stderr)
    if not all(stream.isatty() for stream in streams) or os.environ.get("TERM") == "dumb":
        hint = "In a script, use `agenthome team list --json` and `agenthome events --follow`."
        raise InputError("usage", "the dashboard needs a terminal that it can draw on", hint)
    raise typer.Exit(dashboard_app.run(str(resolve_path(ctx, "."))))


@app.command()
def mcp(ctx: typer.Context) -> None:
    """Run an MCP server that offers the commands as tools.

    The server talks on stdin and stdout. It needs agenthome to be installed with
    the `mcp` extra.
    """
    try:
        from agenthome.cli.mcp.server import serve
    except ImportError as error:
        hint = "Install agenthome with its extra: `pip install '.[mcp]'` in its checkout."
        raise InputError(
            "mcp_missing", f"this needs version 2 of the `mcp` package: {error}", hint
        ) from None
    serve(str(resolve_path(ctx, ".")))


@app.command("worktree-hook")
def worktree_hook(
    ctx: typer.Context,
    profile: Annotated[
        str, typer.Option("--profile", metavar="PROFILE", help="The profile for a new agent.")
    ] = "developer",
) -> None:
    """Add or retire an agent for `claude --worktree`.

    Claude Code runs this as a hook, and passes the event on stdin.
    """
    from agenthome.cli import worktree_hook

    team, screen = open_team(ctx)
    event = "" if sys.stdin.isatty() else read_stdin("the event")
    worktree_hook.handle(event, team, screen, profile)
