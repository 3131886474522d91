"""`agenthome spares …`"""

from typing import Annotated

import typer

from agenthome.cli.common import Json, group, open_team
from agenthome.util import text

app = group("Keep worktrees checked out ahead of time, to add agents faster.")


@app.command()
def fill(
    ctx: typer.Context,
    count: Annotated[int, typer.Argument(metavar="COUNT", help="How many spares to have ready.")],
    as_json: Json = False,
) -> None:
    """Check out spare worktrees until COUNT are ready.

    `agenthome team add` is faster when it can use a spare.
    """
    team, screen = open_team(ctx, as_json)
    ready = team.fill_spares(count)
    screen.answer({"spares": ready}, lambda: screen.line(f"{text.count(ready, 'spare')} ready."))


@app.command()
def clear(ctx: typer.Context, as_json: Json = False) -> None:
    """Remove every spare worktree."""
    team, screen = open_team(ctx, as_json)
    removed = team.clear_spares()
    screen.answer(
        {"removed": removed}, lambda: screen.line(f"Removed {text.count(removed, 'spare')}.")
    )
