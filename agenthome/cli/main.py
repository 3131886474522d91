"""Builds the command and runs it."""

import os
from collections.abc import Sequence
from copy import copy
from importlib import import_module
from typing import Annotated

import typer

import agenthome
from agenthome.cli.common import Invocation
from agenthome.errors import AgenthomeError, InputError, disk_errors

_GROUPS = ("team", "task", "review", "lease", "secret", "blueprint", "host", "spares")
_HELP = {"help_option_names": ["-h", "--help"]}
_TOP_LEVEL = ("agent_work", "delivery", "run", "front_ends", "project")


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"agenthome {agenthome.__version__}")
        raise typer.Exit


def _root(
    ctx: typer.Context,
    start: Annotated[
        str, typer.Option("-C", metavar="DIR", help="Run as if started in DIR.", show_default=False)
    ] = os.curdir,
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """A safe place to work for each AI coding agent: a home, a worktree and a branch.

    Start with: agenthome team add ana
    """
    ctx.obj.start = start


def build(words: Sequence[str] = ()) -> typer.Typer:
    """Build every command or, for speed, only the group and the command that `words` name."""
    group, command, *_ = (*words, None, None)
    is_group = group in _GROUPS
    app = typer.Typer(no_args_is_help=True, add_completion=not is_group, context_settings=_HELP)
    app.callback()(_root)
    if is_group:
        app.add_typer(_only(_app_of(str(group)), command), name=group)
        return app
    for name in _GROUPS:
        app.add_typer(_app_of(name), name=name)
    for name in _TOP_LEVEL:
        app.add_typer(_app_of(name))
    return app


def _app_of(module: str) -> typer.Typer:
    app: typer.Typer = import_module(f"agenthome.cli.commands.{module}").app
    return app


def _only(group: typer.Typer, command: str | None) -> typer.Typer:
    named = [
        c
        for c in group.registered_commands
        if c.callback and (c.name or c.callback.__name__) == command
    ]
    smaller = copy(group)
    smaller.registered_commands = named or group.registered_commands
    return smaller


def run(args: list[str]) -> int:
    invocation = Invocation()
    own_args = args[: args.index("--")] if "--" in args else args
    invocation.screen.as_json = "--json" in own_args
    words = args[2:] if args[:1] == ["-C"] else args
    command = typer.main.get_command(build(words))
    try:
        with disk_errors():
            return command.main(args, "agenthome", standalone_mode=False, obj=invocation) or 0
    except AgenthomeError as error:
        invocation.screen.error(error)
        return error.exit_code
    except typer.Abort:
        return 130
    except typer.TyperException as error:
        if type(error).__name__ != "NoArgsIsHelpError":  # That one has printed the help.
            invocation.screen.error(_usage_error(error, next(iter(words), None)))
        return InputError.exit_code
    finally:
        invocation.screen.stop_spinner()


def _usage_error(error: typer.TyperException, word: str | None) -> InputError:
    path = getattr(getattr(error, "ctx", None), "command_path", "agenthome")
    message = error.format_message()
    if path.endswith("secret set"):  # The extra word may be the secret.
        message = "this takes NAME and KEY only, and reads the value from stdin or a prompt"
    if path == "agenthome send":
        hint = "Put the whole message in quotes. If it starts with a dash, put `--` before it."
        return InputError("usage", message, hint)
    if path == "agenthome" and (groups := _groups_with(word)):
        hint = f"Did you mean `agenthome {groups[0]} {word}`?"
        return InputError("usage", f"there is no command '{word}'", hint)
    return InputError("usage", message, f"See `{path} --help`.")


def _groups_with(command: str | None) -> list[str]:
    apps = {name: _app_of(name) for name in _GROUPS}
    return [name for name, app in apps.items() if command in typer.main.get_group(app).commands]
