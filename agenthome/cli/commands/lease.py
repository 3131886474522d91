"""`agenthome lease …`"""

from typing import Annotated

import typer

from agenthome.cli import verdicts
from agenthome.cli.common import Json, Name, OptionalName, group, open_team
from agenthome.cli.screen import display_path

app = group("Limit which paths agents may change.")


@app.command()
def init(ctx: typer.Context, as_json: Json = False) -> None:
    """Write a starter agent-lease.json, unless there is one.

    The lease takes effect once you commit the file to the main branch.
    """
    team, screen = open_team(ctx, as_json)
    path = team.init_lease()
    message = f"Edit {display_path(path)}, and commit it to the main branch to put it in force."
    screen.answer({"path": path}, lambda: screen.line(message))


@app.command()
def check(
    ctx: typer.Context,
    name: OptionalName = None,
    base: Annotated[
        str | None, typer.Option(metavar="REF", help="Compare with REF instead of main.")
    ] = None,
    staged: Annotated[
        bool, typer.Option("--staged", help="Check only the staged changes.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Check an agent's changes against the lease.

    With no name, this checks the checkout that you are in. It lists each path
    that breaks the lease, and exits 1 if there is any.
    """
    team, screen = open_team(ctx, as_json)
    result = team.check_lease(name, base=base, staged=staged)
    refusal = verdicts.of_lease(result)
    lines = [f"{violation.path}: {violation.reason}" for violation in result.violations]
    passed = "The lease holds." if result.leased else "No lease applies: there is none on main."
    screen.verdict(result, refusal, lambda: screen.lines(lines or [passed]))


@app.command()
def reset(ctx: typer.Context, name: Name, as_json: Json = False) -> None:
    """Save an agent's work, then reset its branch and worktree to main.

    This prints the commands that recover the saved work.
    """
    team, screen = open_team(ctx, as_json)
    result = team.reset_lease(name)
    lines = [f"Reset {result.agent} to {result.base[:10]}. To get back its commits, and its files:"]
    lines += [f"  {command}" for command in result.recover]
    screen.answer(result, lambda: screen.lines(lines))
