"""Builds the command line and runs it."""

import os
from collections.abc import Sequence
from importlib import import_module

import typer

from agenthome.cli.commands.define import COMMANDS
from agenthome.cli.help_page import Root
from agenthome.cli.invocation import Invocation
from agenthome.cli.printer import Printer
from agenthome.errors import AgenthomeError, InputError, disk_errors
from agenthome.version import VERSION

# The modules in `commands/`. They are imported in this order, and a group's help keeps it.
_MODULES = (
    "new status land visit team adopt retire task gates agent settings delivery run upkeep "
    "checkpoints front_ends blueprint host"
)
_GROUPS = {
    "team": "Add, list, start, stop and retire agents.",
    "task": "Assign tasks, verify them, and keep a backlog.",
    "review": "Have an agent's commit reviewed before it lands.",
    "lease": "Limit which paths agents may change.",
    "secret": "Give an agent credentials of its own.",
    "blueprint": "Find, check and create the blueprints that define roles.",
    "host": "Set up and check SSH hosts, containers and Kubernetes.",
    "spares": "Check out worktrees ahead of time, to add agents faster.",
}


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"agenthome {VERSION}")
        raise typer.Exit


def _root(
    cli: Invocation,
    start: str = typer.Option(
        os.curdir, "-C", metavar="DIR", help="Run as if started in DIR.", show_default=False
    ),
    version: bool = typer.Option(
        False, "--version", callback=_show_version, is_eager=True, help="Show the version."
    ),
) -> None:
    """A safe place to work for each AI coding agent: a home, a worktree and a branch.

    Start with: agenthome new "WHAT TO DO"
    """
    if cli.invoked_subcommand is None:
        from agenthome.cli.commands import status

        status.show_agents_or_help(cli)


def build(words: Sequence[str] = ()) -> typer.Typer:
    """Build every command or, for speed, only those that `words` may mean."""
    meant = _meant_by(words)
    settings = {"help_option_names": ["-h", "--help"]}
    app = typer.Typer(
        cls=Root,
        invoke_without_command=True,
        add_completion=not meant,
        context_settings=settings,
        rich_markup_mode=None,
    )
    if words and words[0] in ("-h", "--help", "--version"):
        meant = [name for name in COMMANDS if " " not in name]
    app.callback()(_root)
    groups = {name: typer.Typer(help=text, no_args_is_help=True) for name, text in _GROUPS.items()}
    groups[""] = typer.Typer()
    for name in meant or COMMANDS:
        groups[name.rpartition(" ")[0]].registered_commands.append(COMMANDS[name])
    for name, group in groups.items():
        app.add_typer(group, name=name)
    return app


def _meant_by(words: Sequence[str]) -> list[str]:
    """The command that the words start with, or else all the commands of their group.

    Importing a module adds its commands to `COMMANDS`. For speed, this stops at the one it needs.
    """
    for module in _MODULES.split():
        import_module(f"agenthome.cli.commands.{module}")
        for name in (" ".join(words[:1]), " ".join(words[:2])):
            if name in COMMANDS:
                return [name]
    return [name for name in COMMANDS if name.split()[0] in words[:1]]


def run(args: list[str]) -> int:
    own_args = args[: args.index("--")] if "--" in args else args
    printer = Printer(as_json="--json" in own_args)  # A usage error comes before any parsing ends.
    words = args[2:] if args[:1] == ["-C"] else args
    command = typer.main.get_command(build(words))
    try:
        with disk_errors():
            return command.main(args, "agenthome", standalone_mode=False, obj=printer) or 0
    except AgenthomeError as error:
        printer.result({}, (), error)
        return error.exit_code
    except typer.Abort:
        return 130
    except typer.TyperException as error:
        if type(error).__name__ == "NoArgsIsHelpError":
            printer.show(error.format_message().splitlines())
        else:
            printer.result({}, (), _usage_error(error, next(iter(words), None)))
        return InputError.exit_code
    finally:
        printer.stop_spinner()


def _usage_error(error: typer.TyperException, word: str | None) -> InputError:
    path = getattr(getattr(error, "ctx", None), "command_path", "agenthome")
    message, hint = error.format_message(), f"See `{path} --help`."
    group = next((name for name in _GROUPS if f"{name} {word}" in COMMANDS), None)
    if path == "agenthome secret set":  # The extra word may be the secret.
        message = "this takes NAME and KEY only, and reads the value from stdin or a prompt"
    elif path == "agenthome send":
        hint = "Put the whole message in quotes. If it starts with a dash, put `--` before it."
    elif path == "agenthome new" and type(error).__name__ == "NoSuchOption":
        hint = f"If that is the prompt, put `--` before it. {hint}"
    elif path == "agenthome" and group:
        message, hint = f"there is no command '{word}'", f"Did you mean `agenthome {group} {word}`?"
    return InputError("usage", message, hint)
