"""What each command is given: its team, its input, and a way to answer."""

import os
import signal
import sys
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NoReturn

import typer

import agenthome
from agenthome.cli.formatting import Output
from agenthome.cli.printer import Printer
from agenthome.errors import AgenthomeError, InputError
from agenthome.results.progress import Event, Progress


class Invocation(typer.Context):
    @cached_property
    def printer(self) -> Printer:
        printer: Printer = self.obj
        return printer

    @cached_property
    def team(self) -> "agenthome.Team":
        return self.team_of(None)

    def team_of(
        self, repos: list[str] | None, progress: Progress | None = None
    ) -> "agenthome.Team":
        """The team that `--repo` names. `progress` takes the place of the printer's."""
        repo, progress = repos[-1] if repos else None, progress or self.printer.progress
        if repos and len(set(repos)) > 1:
            warning = f"a command works on one repo, so only --repo {repo} is used"
            progress(Event("warning", f"{warning}. Run it once for each of the others"))
        start = self.find_root().params["start"]
        return agenthome.Team.open(start, repo=repo, progress=progress)

    @property
    def can_ask(self) -> bool:
        has_terminal = sys.stdin.isatty() and sys.stderr.isatty()
        return has_terminal and not (self.params["dry_run"] or self.printer.as_json)

    def answer(self, data: object, *output: Output, error: AgenthomeError | None = None) -> None:
        """Print the result. With the `error` of a check that did not pass, exit with its status."""
        self.printer.result(data, output, error)
        if error:
            raise typer.Exit(error.exit_code)

    def path(self, given: str) -> Path:
        """A path from the command line, taking `-C` into account."""
        from agenthome.project import locate

        return locate.real_path(given, locate.real_path(self.find_root().params["start"]))

    def read_goal(self, goal: str | None, goal_file: str | None) -> str:
        from agenthome.project.config import load
        from agenthome.tasks import limits

        if (goal is None) == (goal_file is None):
            message = "no goal was given" if goal is None else "the goal was given twice"
            raise InputError("usage", message, "Use either --goal TEXT or --goal-file FILE.")
        with limits.reading_goal():
            if goal_file is None or goal_file == "-":
                return text_or_stdin(goal_file or goal or "", "the goal")
            return load.read_text(self.path(goal_file))

    def replace_process(self, argv: Sequence[str], cwd: str, env: Mapping[str, str]) -> NoReturn:
        """Hand this process over to another program. If it cannot run, exit as a shell would."""
        self.printer.stop_spinner()
        try:
            os.chdir(cwd)
            for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
                signal.signal(ignored_by_python, signal.SIG_DFL)
            os.execvpe(argv[0], list(argv), {**env, "PWD": cwd})
        except OSError as cause:
            is_missing = isinstance(cause, FileNotFoundError)
            if not is_missing:
                hint = "Check that it is a program, and executable."
            elif " " in argv[0]:
                hint = "No shell runs the command: leave out the quotes, or put `sh -c` before it."
            else:
                hint = "Check the command's name. An agent's PATH does not include your virtualenv."
            error = AgenthomeError("cannot_run", f"cannot run {argv[0]}: {cause.strerror}", hint)
            error.exit_code = 127 if is_missing else 126
            raise error from None


def ignore(event: Event) -> None:
    """The `progress` for a call whose notes are shown by another."""


def text_or_stdin(given: str, what: str) -> str:
    if given != "-":
        return given
    from agenthome.project.config import load

    with open(0, "rb", closefd=False) as stdin:
        return load.decode(stdin.read(load.MAX_BYTES + 1), what)


def attach_environment(argv: list[str]) -> dict[str, str]:
    """From another server, tmux refuses to attach if a dead pane had the same terminal device."""
    return {k: v for k, v in os.environ.items() if k != "TMUX" or "switch-client" in argv}
