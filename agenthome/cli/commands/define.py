"""Defining a command and its parameters, and the parameters that several commands have."""

from collections.abc import Callable
from typing import Any

import typer
from typer.core import TyperCommand, TyperOption
from typer.models import CommandInfo

from agenthome.cli import completion
from agenthome.cli.invocation import Invocation
from agenthome.errors import InputError

_Function = Callable[..., None]

COMMANDS: dict[str, CommandInfo] = {}
"""By their full names, such as `team add`."""


class _PlainCommand(TyperCommand):
    context_class = Invocation

    def invoke(self, ctx: Any) -> Any:
        ctx.printer.as_json = ctx.params.pop("json", False)
        return super().invoke(ctx)

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        """Typer puts braces around a required argument, and the manual does not."""
        return [piece.strip("{}") for piece in super().collect_usage_pieces(ctx)]


class _JsonCommand(_PlainCommand):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        text = "Print the result as JSON."
        self.params.append(
            TyperOption(param_decls=["--json"], is_flag=True, default=False, help=text)
        )


def command(name: str, *, json: bool = True, **settings: bool) -> Callable[[_Function], _Function]:
    """The function's docstring is the command's help. `settings` are for Typer's context."""

    def register(function: _Function) -> _Function:
        kind = _JsonCommand if json else _PlainCommand
        word = name.split()[-1]
        COMMANDS[name] = CommandInfo(word, cls=kind, context_settings=settings, callback=function)
        return function

    return register


def option(usage: str, help: str, default: object = None, **settings: Any) -> Any:
    """`usage` is `--base REF`, or `--force` for a flag. A default of `...` makes it required."""
    name, _, value = usage.partition(" ")
    default = default if value else False
    return typer.Option(default, name, metavar=value or None, help=help, **settings)


def argument(usage: str, help: str, default: object = ..., **settings: Any) -> Any:
    return typer.Argument(default, metavar=usage, help=help, **settings)


def named_or_here(cli: Invocation, name: str | None) -> str:
    """The name that was given for `NAME_OR_HERE`, or else that of the agent whose home this is."""
    if name is not None:
        return name
    try:
        return cli.team.whoami().name
    except InputError as error:
        if error.code != "not_in_a_home":
            raise
    hint = "Give a name, or run this in an agent's worktree. `agenthome status` lists the agents."
    raise InputError("usage", "no agent was named", hint)


# For a parameter's `autocompletion`.
AGENTS = completion.offering(completion.agents)
AGENTS_LIVE_OR_RETIRED = completion.offering(completion.agents, completion.retired_agents)
TASKS = completion.offering(completion.tasks)

NAME = argument("NAME", "The agent's name.", autocompletion=AGENTS)
OPTIONAL_NAME = argument("[NAME]", "The agent's name.", None, autocompletion=AGENTS)
NAME_OR_HERE = argument(
    "[NAME]",
    "The agent's name. By default, the agent whose worktree you are in.",
    None,
    autocompletion=AGENTS,
)
NAMES = argument("NAME...", "The agents' names.", autocompletion=AGENTS)
OPTIONAL_NAMES = argument("[NAME]...", "The agents' names.", None, autocompletion=AGENTS)
RETIRED_NAME = argument(
    "NAME",
    "The retired agent's name.",
    autocompletion=completion.offering(completion.restorable_agents),
)
TASK_ID = argument("ID", "The task's id, as `task list` shows it.", autocompletion=TASKS)
TASK_IDS = argument("ID...", "The tasks' ids, as `task list` shows them.", autocompletion=TASKS)
NAME_OR_TASK = argument(
    "NAME|TASK",
    "The name of an agent, live or retired, or a task's id.",
    autocompletion=completion.offering(
        completion.agents, completion.retired_agents, completion.tasks
    ),
)
DRY_RUN = option("--dry-run", "Show what would happen, and change nothing.")
ALLOW = option(
    "--allow PATH",
    "Narrow the lease, so that the agent may change only this path. Repeat for more paths.",
)
