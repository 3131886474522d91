"""What the command groups share."""

import os
import signal
from contextlib import suppress
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from agenthome.cli.screen import Screen
from agenthome.errors import AgenthomeError, InputError
from agenthome.project import locate
from agenthome.project.store import records
from agenthome.team import Team


class Invocation:
    """What `main.run` shares with the command that it runs."""

    def __init__(self) -> None:
        self.start = os.curdir
        """The folder given with `-C`."""
        self.screen = Screen()


def open_team(
    ctx: typer.Context, as_json: bool = False, repos: list[str] | None = None
) -> tuple[Team, Screen]:
    invocation: Invocation = ctx.obj
    invocation.screen.as_json = as_json
    repo = repos[-1] if repos else None
    if repos and len(set(repos)) > 1:
        warning = f"warning: a command works on one repo, so only --repo {repo} is used"
        invocation.screen.print_stderr(f"{warning}. Run it once for each of the others.")
    return Team.open(
        invocation.start, repo=repo, progress=invocation.screen.progress
    ), invocation.screen


def resolve_path(ctx: typer.Context, path: str) -> Path:
    """Resolve a path from the command line, taking `-C` into account."""
    return locate.real_path(path, locate.real_path(ctx.obj.start))


def group(description: str) -> typer.Typer:
    return typer.Typer(help=description, no_args_is_help=True, add_completion=False)


def read_stdin(what: str) -> str:
    from agenthome.project.config import load

    with open(0, "rb", closefd=False) as stdin:
        return load.decode(stdin.read(load.MAX_BYTES + 1), what)


def read_goal(ctx: typer.Context, goal: str | None, goal_file: str | None) -> str:
    from agenthome.project.config import load

    if (goal is None) == (goal_file is None):
        message = "no goal was given" if goal is None else "the goal was given twice"
        raise InputError("usage", message, "Use either --goal TEXT or --goal-file FILE.")
    if "-" in (goal, goal_file):
        return read_stdin("the goal")
    return goal or "" if goal_file is None else load.read_text(resolve_path(ctx, goal_file))


def replace_process(screen: Screen, argv: list[str], cwd: str, env: dict[str, str]) -> NoReturn:
    """Hand this process over to another program. If it cannot run, exit as a shell would."""
    screen.stop_spinner()
    try:
        os.chdir(cwd)
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        os.execvpe(argv[0], argv, {**env, "PWD": cwd})
    except OSError as error:
        screen.print_stderr(f"error: cannot run {argv[0]}: {error.strerror}")
        if isinstance(error, FileNotFoundError):
            if " " in argv[0]:
                hint = "No shell runs the command: leave out the quotes, or put `sh -c` before it."
            else:
                hint = "Check the command's name. An agent's PATH does not include your virtualenv."
            screen.print_stderr(f"hint: {hint}")
            raise SystemExit(127) from None
        screen.print_stderr("hint: Check that it is a program, and executable.")
        raise SystemExit(126) from None


def attach_environment(argv: list[str]) -> dict[str, str]:
    """From another server, tmux refuses to attach if a dead pane had the same terminal device."""
    return {k: v for k, v in os.environ.items() if k != "TMUX" or "switch-client" in argv}


def _complete_name(incomplete: str) -> list[str]:
    with suppress(AgenthomeError, OSError):
        store = locate.locate(locate.real_path(os.curdir)).store
        return [r.name for r in records.readable(store) if r.name.startswith(incomplete)]
    return []


Name = Annotated[
    str, typer.Argument(metavar="NAME", help="The agent's name.", autocompletion=_complete_name)
]
OptionalName = Annotated[
    str | None,
    typer.Argument(metavar="[NAME]", help="The agent's name.", autocompletion=_complete_name),
]
Names = Annotated[
    list[str] | None,
    typer.Argument(metavar="[NAME]...", help="The agents' names.", autocompletion=_complete_name),
]
RequiredNames = Annotated[
    list[str],
    typer.Argument(metavar="NAME...", help="The agents' names.", autocompletion=_complete_name),
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Show what would happen, and change nothing.")
]
NoCheck = Annotated[
    bool, typer.Option("--no-check", help="Go on without `land.check`, so with untested work.")
]
Allow = Annotated[
    list[str] | None,
    typer.Option(
        "--allow",
        metavar="PATH",
        help="Narrow the lease, so that the agent may change only this path. Repeat for "
        "more paths.",
    ),
]
Goal = Annotated[
    str | None,
    typer.Option(metavar="TEXT", help="What the agent must do. Give - to read it from stdin."),
]
GoalFile = Annotated[str | None, typer.Option(metavar="FILE", help="Read the goal from this file.")]
Outputs = Annotated[
    list[str] | None,
    typer.Option(
        metavar="PATH",
        help="A file or folder that the agent must deliver, as a path from its home: "
        "reports/a.md or worktree/b.py. Repeatable.",
    ),
]
Checks = Annotated[
    list[str] | None,
    typer.Option(
        metavar="CMD", help="A shell command that must pass in the agent's worktree. Repeatable."
    ),
]
