"""`agenthome run`"""

from functools import partial
from typing import Annotated

import typer

from agenthome.cli import missing_check, task_views, verdicts
from agenthome.cli.common import DryRun, Json, NoCheck, open_team
from agenthome.errors import AgenthomeError
from agenthome.project.config import schema
from agenthome.team import Team

app = typer.Typer()


class _Interrupted(AgenthomeError):
    exit_code = 130


@app.command()
def run(
    ctx: typer.Context,
    workers: Annotated[int, typer.Option(metavar="N", help="How many workers run at once.")] = 3,
    attempts: Annotated[
        int, typer.Option(metavar="N", help="How many times to try each task.")
    ] = 3,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", help="Stop a worker this long after it starts.")
    ] = 3600,
    budget: Annotated[
        float | None,
        typer.Option(
            metavar="USD",
            help="Start no new attempt once the run has cost this many US dollars. By default, "
            "there is no limit.",
        ),
    ] = None,
    submit: Annotated[
        bool, typer.Option("--submit", help="Open pull requests instead of landing.")
    ] = False,
    host: Annotated[
        list[str] | None,
        typer.Option(
            "--host",
            metavar="HOST",
            help="Put workers on this host. Repeat to spread them over several. `local` means "
            "this machine, which is the default.",
        ),
    ] = None,
    no_check: NoCheck = False,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Work through the backlog unattended.

    The run adds a new agent, called a worker, for each attempt at a task. It
    verifies and lands the work, and tries again if that fails. It ends when
    nothing more can be done without a person, and exits 1 if any task is left.
    """
    team, screen = open_team(ctx, as_json)
    work = partial(
        team.run,
        workers=workers,
        attempts=attempts,
        timeout=timeout,
        budget=budget,
        submit=submit,
        hosts=host or (),
        dry_run=dry_run,
        no_check=no_check,
    )
    try:
        summary = missing_check.offering_to_detect(team, screen, work, dry_run=dry_run)
    except KeyboardInterrupt:
        raise _interrupted(team) from None
    show = task_views.plan if dry_run else task_views.summary
    data = {**schema.to_json_data(summary), "dry_run": dry_run}
    screen.verdict(data, verdicts.of_run(summary), lambda: show(screen, summary))


def _interrupted(team: Team) -> AgenthomeError:
    ours = {attempt.agent for task in team.tasks() if task.in_backlog for attempt in task.history}
    running = [agent.name for agent in team.agents() if agent.running and agent.name in ours]
    message = "the run was interrupted, and none of its workers is running"
    hint = "Nothing is lost. Run the same command to go on."
    if running:
        message = f"the run was interrupted, and these are still running: {', '.join(running)}"
        hint = (
            "Run the same command to take them over. Each still stops at its timeout. "
            "`agenthome team down NAME` stops one, which uses up that attempt."
        )
    return _Interrupted("interrupted", message, hint, running=running)
