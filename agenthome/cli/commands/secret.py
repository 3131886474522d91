"""`agenthome secret …`"""

import os
import re
import sys
from typing import Annotated

import typer

from agenthome.cli.common import Json, Name, group, open_team

app = group("Give an agent credentials of its own.")

Key = Annotated[str, typer.Argument(metavar="KEY", help="The environment variable's name.")]


@app.command("set")
def set_(ctx: typer.Context, name: Name, key: Key, as_json: Json = False) -> None:
    """Store a secret for an agent.

    The value is read from stdin, or from a hidden prompt on a terminal. The agent
    gets it as the environment variable KEY, from its next start.
    """
    team, screen = open_team(ctx, as_json)
    team.secrets(name)  # Fail on an unknown agent before asking for the value.
    if sys.stdin.isatty():
        value = typer.prompt("Value", hide_input=True, err=True)
    else:
        value = _read_value()
    team.set_secret(name, key, value)
    message = f"Set {key} for {name}. Its processes get it from their next start."
    screen.answer({"agent": name, "key": key}, lambda: screen.line(message))


@app.command("list")
def list_(ctx: typer.Context, name: Name, as_json: Json = False) -> None:
    """List the names of an agent's secrets, without their values."""
    team, screen = open_team(ctx, as_json)
    keys = team.secrets(name)
    screen.answer({"agent": name, "secrets": keys}, lambda: screen.lines(keys))


@app.command()
def remove(ctx: typer.Context, name: Name, key: Key, as_json: Json = False) -> None:
    """Delete one of an agent's secrets for good."""
    team, screen = open_team(ctx, as_json)
    team.remove_secret(name, key)
    screen.answer(
        {"agent": name, "key": key}, lambda: screen.line(f"{key} is now unset for {name}.")
    )


def _read_value() -> str:
    """Read stdin exactly, but drop the byte-order mark and final newline that editors add."""
    return re.sub(r"\A\ufeff|\r?\n\Z", "", os.fsdecode(sys.stdin.buffer.read(1 << 20)))
