"""`agenthome lease …`"""

from typing import Annotated

import typer

from agenthome.cli.common import Json, Name, OptionalName, begin, group
from agenthome.cli.screen import short
from agenthome.errors import CheckError
from agenthome.util.text import count

app = group("Limit which paths agents may change.")


@app.command()
def init(ctx: typer.Context, as_json: Json = False) -> None:
    """Write a starter agent-lease.json."""
    team, screen = begin(ctx, as_json)
    path = team.init_lease()
    said = f"Edit {short(path)}, and commit it to the main branch to put it in force."
    screen.answer({"path": path}, lambda: screen.line(said))


@app.command()
def check(
    ctx: typer.Context,
    name: OptionalName = None,
    base: Annotated[
        str | None, typer.Option(metavar="REF", help="Compare with this, not the main branch.")
    ] = None,
    staged: Annotated[bool, typer.Option("--staged", help="Only the next commit.")] = False,
    as_json: Json = False,
) -> None:
    """Judge an agent's changes or, with no name, those of this checkout."""
    team, screen = begin(ctx, as_json)
    result, refusal = team.check_lease(name, base=base, staged=staged), None
    lines = [f"{violation.path}: {violation.reason}" for violation in result.violations]
    if lines:
        reset = (
            f", or start over with `agenthome lease reset {result.agent}`" if result.agent else ""
        )
        message = f"{count(len(lines), 'violation')} of the lease"
        refusal = CheckError("lease_broken", message, f"Undo those changes{reset}.")
    passed = "The lease holds." if result.leased else "No lease applies: there is none on main."
    screen.verdict(result, refusal, lambda: screen.lines(lines or [passed]))


@app.command()
def reset(ctx: typer.Context, name: Name, as_json: Json = False) -> None:
    """Save an agent's attempt, then return it to a clean copy of main."""
    team, screen = begin(ctx, as_json)
    result = team.reset_lease(name)
    lines = [f"Reset {result.agent} to {result.base[:10]}. To get back its commits, and its files:"]
    screen.answer(result, lambda: screen.lines([*lines, *(f"  {c}" for c in result.recover)]))
