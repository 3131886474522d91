"""The commands under `agenthome task …` that are about the backlog."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from agenthome.cli import task_views
from agenthome.cli.common import (
    Allow,
    Checks,
    DryRun,
    Goal,
    GoalFile,
    Json,
    Outputs,
    open_team,
    read_goal,
)
from agenthome.cli.screen import Screen
from agenthome.errors import short_list
from agenthome.project.config import schema
from agenthome.team import Team
from agenthome.util.text import count

if TYPE_CHECKING:
    from agenthome.results.backlog import ListedTask

app = typer.Typer()

Id = Annotated[str, typer.Argument(metavar="ID", help="The task's id, as `task list` shows it.")]
Ids = Annotated[
    list[str], typer.Argument(metavar="ID...", help="The tasks' ids, as `task list` shows them.")
]


@app.command()
def add(
    ctx: typer.Context,
    goal: Goal = None,
    goal_file: GoalFile = None,
    task_id: Annotated[
        str | None,
        typer.Option(
            "--id",
            metavar="ID",
            help="The task's id. By default, an id is made from the task's content.",
        ),
    ] = None,
    after: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="The id of a task that must be done first. Repeatable."),
    ] = None,
    output: Outputs = None,
    check: Checks = None,
    allow: Allow = None,
    profile: Annotated[
        str,
        typer.Option(
            "--profile",
            metavar="PROFILE",
            help="The profile of the agent that does the task. To choose a runtime too, write "
            "developer=codex.",
        ),
    ] = "developer",
    race: Annotated[
        int,
        typer.Option(
            metavar="COUNT",
            help="Give the task to this many agents at once. The first result that passes "
            "verification wins.",
        ),
    ] = 1,
    as_json: Json = False,
) -> None:
    """Put a task in the backlog, for `agenthome run` to do.

    Give the goal with either --goal or --goal-file.
    """
    team, screen = open_team(ctx, as_json)
    task = team.add_task(
        read_goal(ctx, goal, goal_file),
        id=task_id,
        after=after or (),
        outputs=output or (),
        checks=check or (),
        allow=allow,
        profile=profile,
        race=race,
    )
    screen.answer(task, lambda: screen.line(f"{task.id} is {task.state}."))


@app.command("import")
def import_(
    ctx: typer.Context,
    file: Annotated[str, typer.Argument(metavar="FILE", help="A TOML file of tasks.")],
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Put the tasks of a TOML file in the backlog.

    If any task is invalid, none is added. Importing a file again adds no task
    twice.
    """
    team, screen = open_team(ctx, as_json)
    result = team.import_tasks(file, dry_run=dry_run)
    verbs = ("Would add", "Would update") if dry_run else ("Added", "Updated")
    groups = zip(
        (*verbs, "Did not change"), (result.added, result.updated, result.unchanged), strict=True
    )
    lines = [f"{verb} {count(len(ids), 'task')}: {short_list(ids)}" for verb, ids in groups if ids]
    screen.answer({**schema.to_json_data(result), "dry_run": dry_run}, lambda: screen.lines(lines))


@app.command("list")
def list_(ctx: typer.Context, as_json: Json = False) -> None:
    """List the backlog, and the tasks that were assigned directly."""
    team, screen = open_team(ctx, as_json)
    tasks = team.tasks()
    screen.answer({"tasks": tasks}, lambda: task_views.table(screen, tasks))


@app.command()
def show(ctx: typer.Context, task_id: Id, as_json: Json = False) -> None:
    """Show a task, and the result, report and cost of each attempt at it."""
    team, screen = open_team(ctx, as_json)
    task = team.task(task_id)
    screen.answer(task, lambda: screen.lines(task_views.details(task)))


@app.command()
def retry(ctx: typer.Context, ids: Ids, as_json: Json = False) -> None:
    """Queue abandoned, dropped or blocked tasks again.

    Each task gets a full set of attempts.
    """
    team, screen = open_team(ctx, as_json)
    _change_each(team, screen, ids, team.retry_task)


@app.command()
def drop(ctx: typer.Context, ids: Ids, as_json: Json = False) -> None:
    """Give up tasks. Any work on them is saved.

    A task that was assigned directly, with `agenthome task assign`, is cancelled.
    """
    team, screen = open_team(ctx, as_json)
    _change_each(team, screen, ids, team.drop_task)


def _change_each(
    team: Team, screen: Screen, ids: list[str], change: "Callable[[str], ListedTask]"
) -> None:
    known = [team.task(task_id).id for task_id in ids]  # A misspelt id changes nothing.
    tasks = [change(task_id) for task_id in known]
    lines = [f"{task.id} is {task.state}." for task in tasks]
    screen.answer({"tasks": tasks}, lambda: screen.lines(lines))
