"""The top-level commands that set up and look after a project."""

import sys
from typing import Annotated

import typer

from agenthome.cli import verdicts, views
from agenthome.cli.common import DryRun, Json, open_team
from agenthome.cli.screen import display_path
from agenthome.errors import InputError, RefusedError, did_you_mean
from agenthome.project.config import schema

app = typer.Typer()


@app.command()
def init(
    ctx: typer.Context,
    detect: Annotated[
        bool,
        typer.Option(
            "--detect",
            help="Choose settings that fit the project, from its own files. Settings that you "
            "already have are kept.",
        ),
    ] = False,
    trust: Annotated[
        bool, typer.Option("--trust", help="Approve the settings that --detect chooses.")
    ] = False,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Write the project's settings file, agenthome.toml.

    Without --detect, this writes a commented starter file, unless there is one.
    --trust and --dry-run work only with --detect.
    """
    team, screen = open_team(ctx, as_json)
    if detect:
        found = team.detect(dry_run=dry_run, trust=trust)
        data = {**schema.to_json_data(found), "dry_run": dry_run}
        screen.answer(data, lambda: views.detected(screen, found, dry_run=dry_run, trusted=trust))
        return
    if dry_run or trust:
        flag = "--trust" if trust else "--dry-run"
        raise InputError("usage", f"{flag} needs --detect", "Add --detect, or leave it out.")
    path = team.init()
    screen.answer({"path": path}, lambda: screen.line(f"Settings are in {display_path(path)}"))
    if not as_json:
        screen.print_stderr(
            "note: `agenthome init --detect` fills them in from the project's files"
        )


@app.command()
def trust(
    ctx: typer.Context,
    yes: Annotated[
        bool, typer.Option("--yes", help="Approve without asking, even on a terminal.")
    ] = False,
    expect: Annotated[
        str | None,
        typer.Option(
            metavar="DIGEST",
            help="Approve only if the settings still have this digest, which --dry-run prints.",
        ),
    ] = None,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Show and approve the commands in the repo's agenthome.toml.

    The repo's settings that run commands, pass on variables, or configure the
    sandbox or hosts take effect only once they are approved. On a terminal, this
    asks first. Without a terminal, it approves without asking.
    """
    team, screen = open_team(ctx, as_json)
    review = team.review_trust()
    should_ask = not (review.trusted or yes or expect or dry_run) and sys.stdin.isatty()
    if should_ask or not as_json:
        show = screen.print_stderr if as_json else screen.line
        for key, value in review.settings.items():
            show(f"{key} = {value}")
    if should_ask and not typer.confirm("Let these take effect?", err=True):
        hint = "Edit agenthome.toml if you need to, then run `agenthome trust` again."
        raise RefusedError("untrusted", "nothing was approved", hint)
    result = review if dry_run else team.trust(expect=expect or review.digest)
    message = f"{'Approved' if result.trusted else 'Not approved'}, with digest {result.digest}"
    if not result.settings:
        message = "Nothing needs approval."
    screen.answer(result, lambda: screen.line(message))


@app.command()
def doctor(
    ctx: typer.Context,
    fix: Annotated[
        bool, typer.Option("--fix", help="Repair the problems that can be repaired safely.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Find problems with the team, and show how to fix each one.

    This exits 1 if a problem remains.
    """
    team, screen = open_team(ctx, as_json)
    result = team.doctor(fix=fix)

    def for_people() -> None:
        screen.lines(f"fixed: {problem.message}" for problem in result.fixed)
        for label, problems in (("problem", result.problems), ("note", result.notes)):
            for problem in problems:
                screen.lines([f"{label}: {problem.message}", f"  {problem.remedy}"])
        if result.ok:
            screen.line("No problems.")

    screen.verdict(result, verdicts.of_diagnosis(result), for_people)


@app.command()
def gc(
    ctx: typer.Context,
    older_than: Annotated[
        float,
        typer.Option(
            metavar="DAYS", help="Delete archives and events that are older than this many days."
        ),
    ] = 30,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """List the archives of saved work, and delete old archives and events.

    This cannot be undone: an agent cannot be restored once its archive is gone.
    To only list the archives, add --dry-run.
    """
    team, screen = open_team(ctx, as_json)
    archives = team.gc(older_than=older_than, dry_run=dry_run)
    outcome = {True: "would be removed" if dry_run else "removed", False: "kept"}
    rows = [
        (
            a.agent,
            a.kind,
            views.format_time(a.created),
            f"{a.size / 1000:,.0f} kB",
            outcome[a.removed],
        )
        for a in archives
    ]
    headings = ("AGENT", "KIND", "SAVED (UTC)", "SIZE", "RESULT")
    screen.answer(
        {"archives": archives, "dry_run": dry_run},
        lambda: screen.table(headings, rows) if rows else screen.line("No archives."),
    )


@app.command()
def events(
    ctx: typer.Context,
    agent: Annotated[
        str | None, typer.Option(metavar="NAME", help="Show only this agent's events.")
    ] = None,
    follow: Annotated[
        bool, typer.Option("--follow", help="Keep printing new events as they happen.")
    ] = False,
    last: Annotated[
        int | None, typer.Option(metavar="N", help="Show only the last N past events.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Show the log of what has happened to the team, oldest first."""
    team, screen = open_team(ctx, as_json)
    if follow:
        screen.stream(team.events(agent, follow=True, last=last), views.event_line)
        return
    logged = team.events(agent, last=last)
    no_events = f"No events for {agent}." if agent else "No events yet."
    if agent and not logged:
        names = {event.agent for event in team.events() if event.agent}
        no_events = f"{no_events} {did_you_mean(agent, names, '')}".strip()
    lines = [views.event_line(event) for event in logged] or ([] if last == 0 else [no_events])
    screen.answer({"events": logged}, lambda: screen.lines(lines))
