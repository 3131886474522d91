"""Builds the command and runs it. Only the group that is asked for is built, for speed."""

import os
from importlib import import_module
from typing import Annotated

import typer

import agenthome
from agenthome.cli.common import Session
from agenthome.errors import AgenthomeError, InputError, disk_errors

_GROUPS = ("team", "task", "lease", "secret", "blueprint", "spares")
_HELP = {"help_option_names": ["-h", "--help"]}
_LOOSE = ("work", "project")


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


def build(only: str | None = None) -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, add_completion=only is None, context_settings=_HELP)
    app.callback()(_root)
    for name in [only] if only else _GROUPS:
        app.add_typer(import_module(f"agenthome.cli.commands.{name}").app, name=name)
    for name in () if only else _LOOSE:
        app.add_typer(import_module(f"agenthome.cli.commands.{name}").app)
    return app


def run(args: list[str]) -> int:
    session = Session()
    own_args = args[: args.index("--")] if "--" in args else args
    session.screen.as_json = "--json" in own_args
    word = next(iter(args[2:] if args[:1] == ["-C"] else args), None)
    command = typer.main.get_command(build(word if word in _GROUPS else None))
    try:
        with disk_errors():
            return command.main(args, "agenthome", standalone_mode=False, obj=session) or 0
    except AgenthomeError as error:
        session.screen.error(error)
        return error.exit_code
    except typer.Abort:
        return 130
    except typer.TyperException as error:
        if type(error).__name__ != "NoArgsIsHelpError":  # That one has printed the help.
            session.screen.error(_usage_error(error, word))
        return InputError.exit_code
    finally:
        session.screen.quiet()


def _usage_error(error: typer.TyperException, word: str | None) -> InputError:
    path = getattr(getattr(error, "ctx", None), "command_path", "agenthome")
    message = error.format_message()
    if path.endswith("secret set"):  # The extra word may be the secret.
        message = "this takes NAME and KEY only, and reads the value from stdin or a prompt"
    if path == "agenthome" and (groups := _groups_with(word)):
        hint = f"Did you mean `agenthome {groups[0]} {word}`?"
        return InputError("usage", f"there is no command '{word}'", hint)
    return InputError("usage", message, f"See `{path} --help`.")


def _groups_with(command: str | None) -> list[str]:
    apps = {name: import_module(f"agenthome.cli.commands.{name}").app for name in _GROUPS}
    return [name for name, app in apps.items() if command in typer.main.get_group(app).commands]
