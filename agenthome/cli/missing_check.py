"""On a terminal, offering the detected test commands when a project has no `land.check`."""

import sys
from collections.abc import Callable
from typing import TypeVar

import typer

from agenthome.cli import views
from agenthome.cli.screen import Screen, display_path
from agenthome.errors import RefusedError
from agenthome.team import Team

R = TypeVar("R")


def offering_to_detect(team: Team, screen: Screen, work: Callable[[], R], *, dry_run: bool) -> R:
    try:
        return work()
    except RefusedError as error:
        can_ask = sys.stdin.isatty() and sys.stderr.isatty() and not (dry_run or screen.as_json)
        if not (error.code == "no_check" and can_ask and team.allows("trust")):
            raise
        screen.stop_spinner()
        found = team.detect(dry_run=True, trust=True)
        screen.print_stderr("This project has tests, but no land.check to run them. These fit it:")
        for line in ["", *views.choices(found), ""]:
            screen.print_stderr(line)
        if not typer.confirm(f"Save them in {display_path(found.path)}, and use them?", err=True):
            raise
    team.detect(trust=True)
    screen.print_stderr(f"note: commit {found.path.name} to share these settings")
    return work()
