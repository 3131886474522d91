"""Defining a command and its parameters, and the parameters that several commands have."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import typer
from typer.core import TyperCommand, TyperOption
from typer.models import CommandInfo

from agenthome.cli.invocation import Invocation
from agenthome.errors import AgenthomeError

COMMANDS: dict[str, CommandInfo] = {}
"""By their full names, such as `team add`."""


class _PlainCommand(TyperCommand):
    context_class = Invocation

    def invoke(self, ctx: Any) -> Any:
        ctx.printer.as_json = ctx.params.pop("json", False)
        return super().invoke(ctx)


class _JsonCommand(_PlainCommand):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        text = "Print the result as JSON."
        self.params.append(
            TyperOption(param_decls=["--json"], is_flag=True, default=False, help=text)
        )


def command(
    name: str, *, json: bool = True, **settings: bool
) -> Callable[[Callable[..., None]], None]:
    """The function's docstring is the command's help. `settings` are for Typer's context."""

    def register(function: Callable[..., None]) -> None:
        kind = _JsonCommand if json else _PlainCommand
        word = name.split()[-1]
        COMMANDS[name] = CommandInfo(word, cls=kind, context_settings=settings, callback=function)

    return register


def option(usage: str, help: str, default: object = None) -> Any:
    """`usage` is `--base REF`, or `--force` for a flag. A default of `...` makes it required."""
    name, _, value = usage.partition(" ")
    return typer.Option(default if value else False, name, metavar=value or None, help=help)


def argument(usage: str, help: str, default: object = ..., **settings: Any) -> Any:
    return typer.Argument(default, metavar=usage, help=help, **settings)


def _complete_name(incomplete: str) -> list[str]:
    """This reads only the records, since `Team.agents` is too slow for a key press."""
    from agenthome.project import locate
    from agenthome.project.store import records

    with suppress(AgenthomeError, OSError):
        known = records.readable(locate.locate(locate.real_path(os.curdir)).store)
        return [record.name for record in known if record.name.startswith(incomplete)]
    return []


NAME = argument("NAME", "The agent's name.", autocompletion=_complete_name)
OPTIONAL_NAME = argument("[NAME]", "The agent's name.", None, autocompletion=_complete_name)
NAMES = argument("NAME...", "The agents' names.", autocompletion=_complete_name)
OPTIONAL_NAMES = argument("[NAME]...", "The agents' names.", None, autocompletion=_complete_name)
DRY_RUN = option("--dry-run", "Show what would happen, and change nothing.")
ALLOW = option(
    "--allow PATH",
    "Narrow the lease, so that the agent may change only this path. Repeat for more paths.",
)
