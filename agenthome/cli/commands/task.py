"""`agenthome task …`"""

from typing import TYPE_CHECKING, Annotated

import typer

from agenthome.cli import verdicts
from agenthome.cli.commands import backlog
from agenthome.cli.common import (
    Allow,
    Checks,
    Goal,
    GoalFile,
    Json,
    Name,
    Outputs,
    RequiredNames,
    group,
    open_team,
    read_goal,
)
from agenthome.cli.screen import Screen, display_path
from agenthome.errors import short_list

if TYPE_CHECKING:
    from agenthome.results.tasks import Report

app = group("Assign tasks, verify that they are done, and keep a backlog.")
app.add_typer(backlog.app)


@app.command()
def assign(
    ctx: typer.Context,
    name: Name,
    goal: Goal = None,
    goal_file: GoalFile = None,
    output: Outputs = None,
    check: Checks = None,
    allow: Allow = None,
    as_json: Json = False,
) -> None:
    """Give an agent a task, and write the task to its TASK.md.

    Give the goal with either --goal or --goal-file. The outputs and checks are
    what `agenthome task verify` will test. --allow applies until the task is
    landed, cancelled or replaced. This does not start the agent.
    """
    team, screen = open_team(ctx, as_json)
    goal = read_goal(ctx, goal, goal_file)
    task = team.assign(name, goal, outputs=output or (), checks=check or (), allow=allow)
    brief = team.path(name, home=True) / "TASK.md"
    revision = task.history[0].revision
    data = {"agent": name, "task": task.id, "revision": revision, "path": brief}
    screen.answer(data, lambda: screen.line(f"Assigned to {name}: {display_path(brief)}"))


@app.command()
def done(
    ctx: typer.Context,
    note: Annotated[
        str,
        typer.Option(
            metavar="TEXT", help="A note for the report, such as what you are unsure about."
        ),
    ] = "",
    as_json: Json = False,
) -> None:
    """Signal that your task is finished. An agent runs this.

    It lists anything that is still missing, but exits 0 once the signal is
    recorded. The task's checks run later, when the task is verified.
    """
    team, screen = open_team(ctx, as_json)
    result = team.done(note)
    lines = ["Signalled. Nothing is missing; the checks run when a lead verifies."]
    if result.missing:
        lines = ["Signalled, but verification will fail:", *(f"  {m}" for m in result.missing)]
        lines += ["Fix that, then run `agenthome task done` again."]
    screen.answer(result, lambda: screen.lines(lines))


@app.command()
def block(
    ctx: typer.Context,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="What stops you, and what you need.")],
    as_json: Json = False,
) -> None:
    """Signal that you cannot go on with your task. An agent runs this.

    A person or a coordinating agent answers with `agenthome send`.
    """
    team, screen = open_team(ctx, as_json)
    message = "Signalled. End your turn now: your lead's answer comes as a message."
    screen.answer(team.block(reason), lambda: screen.line(message))


@app.command()
def verify(ctx: typer.Context, name: Name, as_json: Json = False) -> None:
    """Check that an agent has done its task, and store a report.

    This looks at the outputs on disk and in git, checks the lease, and runs the
    task's checks. It exits 1 if any of them fails.
    """
    team, screen = open_team(ctx, as_json)
    report = team.verify(name)
    screen.verdict(report, verdicts.of_report(report), lambda: _show_report(screen, report))


@app.command()
def wait(
    ctx: typer.Context,
    names: RequiredNames,
    any_one: Annotated[
        bool, typer.Option("--any", help="Return as soon as one agent delivers.")
    ] = False,
    timeout: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS", help="Give up after this long. By default, there is no limit."
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Wait until agents signal that their tasks are done.

    This exits 1 at the timeout, or when an agent is blocked or has stopped
    without delivering.
    """
    team, screen = open_team(ctx, as_json)
    result = team.wait(names, any=any_one, timeout=timeout)
    refusal = verdicts.of_wait(result, team, any_one=any_one)
    lines = [f"{name} delivered" for name in result.delivered]
    screen.verdict(result, refusal, lambda: screen.lines(lines))


@app.command()
def cancel(ctx: typer.Context, name: Name, as_json: Json = False) -> None:
    """Cancel an agent's task. Its work is kept."""
    team, screen = open_team(ctx, as_json)
    cancelled = team.cancel(name)
    message = f"Cancelled {name}'s task. Its work stays." if cancelled else f"{name} has no task."
    screen.answer({"agent": name, "cancelled": cancelled}, lambda: screen.line(message))


def _show_report(screen: Screen, report: "Report") -> None:
    rows = [(f.ok, f.subject, f.detail) for f in report.findings]
    rows += [(run.ok, run.command, run.result) for run in report.checks]
    screen.table(("RESULT", "WHAT", "DETAIL"), (("ok" if ok else "failed", *r) for ok, *r in rows))
    screen.line()
    if report.start and report.end:
        screen.line(f"Revisions: {report.start[:10]} to {report.end[:10]}")
        screen.line(f"Changed: {short_list(report.changed, 10) or 'nothing'}")
    if report.uncommitted:
        screen.line(f"Not committed: {short_list(report.uncommitted, 10)}")
    if report.claimed and report.claimed.note:
        screen.line(f"Claimed, not verified: {report.claimed.note}")
    screen.lines(f"Warning: {warning}" for warning in report.warnings)
    screen.line(f"Report: {display_path(report.path)}")
