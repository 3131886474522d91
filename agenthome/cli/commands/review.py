"""`agenthome review …`"""

from typing import Annotated

import typer

from agenthome.cli.common import Json, Name, group, open_team, read_stdin

app = group("Have an agent's commit reviewed before it lands.")

Commit = Annotated[
    str | None,
    typer.Option(
        metavar="ID",
        help="The commit that you reviewed. By default, the commit that the review was "
        "requested for, or else the tip of the agent's branch.",
    ),
]


@app.command()
def request(
    ctx: typer.Context,
    name: Name,
    by: Annotated[
        str, typer.Option(metavar="REVIEWER", help="The agent that will review NAME's commit.")
    ],
    as_json: Json = False,
) -> None:
    """Give one agent the task of reviewing another agent's commit."""
    team, screen = open_team(ctx, as_json)
    review = team.request_review(name, by)
    lines = [
        f"{review.reviewer} is asked to review {review.agent}'s commit {review.commit[:10]}.",
        f"If it is not running, start it with `agenthome team up {review.reviewer}`.",
    ]
    screen.answer(review, lambda: screen.lines(lines))


@app.command()
def approve(
    ctx: typer.Context,
    name: Name,
    note: Annotated[str, typer.Option(metavar="TEXT", help="What you checked.")] = "",
    commit: Commit = None,
    as_json: Json = False,
) -> None:
    """Approve one commit of an agent's work.

    A later commit needs its own approval.
    """
    team, screen = open_team(ctx, as_json)
    review = team.approve(name, note=note, commit=commit)
    screen.answer(
        review, lambda: screen.line(f"Approved {review.agent}'s commit {review.commit[:10]}.")
    )


@app.command()
def reject(
    ctx: typer.Context,
    name: Name,
    note: Annotated[
        str, typer.Option(metavar="TEXT", help="What is wrong. Give - to read it from stdin.")
    ],
    commit: Commit = None,
    as_json: Json = False,
) -> None:
    """Reject one commit of an agent's work.

    The commit cannot land, and its author gets the note.
    """
    team, screen = open_team(ctx, as_json)
    review = team.reject(name, read_stdin("the note") if note == "-" else note, commit=commit)
    message = (
        f"Rejected {review.agent}'s commit {review.commit[:10]}. {review.agent} gets your note."
    )
    screen.answer(review, lambda: screen.line(message))
