"""The top-level commands that set up and look after a project."""

import sys
from typing import Annotated

import typer

from agenthome.cli import views
from agenthome.cli.common import DryRun, Json, begin
from agenthome.cli.screen import short
from agenthome.errors import CheckError, RefusedError
from agenthome.util.text import count

app = typer.Typer()


@app.command()
def init(ctx: typer.Context, as_json: Json = False) -> None:
    """Write a commented agenthome.toml."""
    team, screen = begin(ctx, as_json)
    path = team.init()
    screen.answer({"path": path}, lambda: screen.line(f"Settings are in {short(path)}"))


@app.command()
def trust(
    ctx: typer.Context,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask, even on a terminal.")] = False,
    expect: Annotated[
        str | None, typer.Option(metavar="DIGEST", help="Approve only this exact content.")
    ] = None,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Show and approve the commands that agenthome.toml supplies."""
    team, screen = begin(ctx, as_json)
    review = team.review_trust()
    asks = not (review.trusted or yes or expect or dry_run) and sys.stdin.isatty()
    for key, value in review.settings.items() if asks or not as_json else ():
        (screen.aside if as_json else screen.line)(f"{key} = {value}")
    if asks and not typer.confirm("Let these take effect?", err=True):
        raise RefusedError(
            "untrusted", "nothing was approved", "Edit agenthome.toml, or ask again."
        )
    result = review if dry_run else team.trust(expect=expect or review.digest)
    said = f"{'Approved' if result.trusted else 'Not approved'}, with digest {result.digest}"
    screen.answer(
        result, lambda: screen.line(said if result.settings else "Nothing needs approval.")
    )


@app.command()
def doctor(
    ctx: typer.Context,
    fix: Annotated[bool, typer.Option("--fix", help="Fix what is safe to mend.")] = False,
    as_json: Json = False,
) -> None:
    """Name what is wrong, each with its remedy."""
    team, screen = begin(ctx, as_json)
    result = team.doctor(fix=fix)

    def for_people() -> None:
        screen.lines(f"fixed: {problem.message}" for problem in result.fixed)
        for label, found in (("problem", result.problems), ("note", result.notes)):
            for problem in found:
                screen.lines([f"{label}: {problem.message}", f"  {problem.remedy}"])
        if result.ok:
            screen.line("No problems.")

    message = f"found {count(len(result.problems), 'problem')}"
    refusal = None if result.ok else CheckError("unhealthy", message, "Follow each remedy.")
    screen.verdict(result, refusal, for_people)


@app.command()
def gc(
    ctx: typer.Context,
    older_than: Annotated[float, typer.Option(metavar="DAYS", help="The age to destroy.")] = 30,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """List saved work, and destroy what is old. This cannot be undone."""
    team, screen = begin(ctx, as_json)
    found = team.gc(older_than=older_than, dry_run=dry_run)
    fate = {True: "would be removed" if dry_run else "removed", False: "kept"}
    rows = [
        (a.agent, a.kind, views.minute(a.created), f"{a.size / 1000:,.0f} kB", fate[a.removed])
        for a in found
    ]
    headings = ("AGENT", "KIND", "SAVED (UTC)", "SIZE", "FATE")
    screen.answer(
        {"archives": found, "dry_run": dry_run},
        lambda: screen.table(headings, rows) if rows else screen.line("No archives."),
    )


@app.command()
def events(
    ctx: typer.Context,
    agent: Annotated[
        str | None, typer.Option(metavar="NAME", help="Show only this agent's events.")
    ] = None,
    follow: Annotated[bool, typer.Option("--follow", help="Keep printing new events.")] = False,
    as_json: Json = False,
) -> None:
    """Show what has happened to the team, oldest first."""
    team, screen = begin(ctx, as_json)
    if follow:
        screen.stream(team.events(agent, follow=True), views.event_line)
        return
    found = team.events(agent)
    lines = [views.event_line(event) for event in found] or [
        f"No events{f' for {agent}' if agent else ' yet'}."
    ]
    screen.answer({"events": found}, lambda: screen.lines(lines))
