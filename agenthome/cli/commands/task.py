"""`agenthome task …`"""

from collections.abc import Callable

import agenthome
from agenthome.cli import import_views, task_views, verdicts
from agenthome.cli.commands import options
from agenthome.cli.commands.define import (
    ALLOW,
    DRY_RUN,
    NAME,
    NAMES,
    TASK_ID,
    TASK_IDS,
    TASKS,
    argument,
    command,
    option,
)
from agenthome.cli.formatting import display_path
from agenthome.cli.invocation import Invocation
from agenthome.errors import InputError

_AFTER = option(
    "--after ID", "The id of a task that must be done first. Repeatable.", autocompletion=TASKS
)
_MODEL = option("--model MODEL", "The model for this task, in place of the agent's or the role's.")


@command("task assign")
def assign(
    cli: Invocation,
    name: str = NAME,
    goal: str | None = options.GOAL,
    goal_file: str | None = options.GOAL_FILE,
    outputs: list[str] | None = options.OUTPUTS,
    checks: list[str] | None = options.CHECKS,
    allow: list[str] | None = ALLOW,
    model: str | None = _MODEL,
) -> None:
    """Give an agent a task, and write the task to its TASK.md.

    Give the goal with either --goal or --goal-file. The outputs and checks are
    what `agenthome task verify` will test. --allow applies until the task is
    landed, cancelled or replaced. This does not start the agent. If the agent
    already has the same task, nothing changes.
    """
    goal = cli.read_goal(goal, goal_file)
    task = cli.team.assign(
        name, goal, outputs=outputs or (), checks=checks or (), allow=allow, model=model
    )
    brief = cli.team.path(name, home=True) / "TASK.md"
    data = {"agent": name, "task": task.id, "revision": task.history[0].revision, "path": brief}
    cli.answer(data, f"Assigned to {name}: {display_path(brief)}", f"  task  {task.id}")


@command("task done")
def done(
    cli: Invocation,
    note: str = option(
        "--note TEXT", "A note for the report, such as what you are unsure about.", ""
    ),
) -> None:
    """Signal that your task is finished. An agent runs this.

    It lists anything that is still missing, but exits 0 once the signal is
    recorded. The task's checks run later, when the task is verified.
    """
    result = cli.team.done(note)
    if result.missing:
        missing = [f"  {item}" for item in result.missing]
        advice = "Fix that, then run `agenthome task done` again."
        cli.answer(result, "Signalled, but the work is not ready:", missing, advice)
    else:
        cli.answer(result, "Signalled. Nothing is missing; the checks run when a lead verifies.")


@command("task block")
def block(
    cli: Invocation,
    reason: str = option("--reason TEXT", "What stops you, and what you need.", ...),
) -> None:
    """Signal that you cannot go on with your task. An agent runs this.

    A person or a coordinating agent answers with `agenthome send`.
    """
    message = "Signalled. End your turn now: your lead's answer comes as a message."
    cli.answer(cli.team.block(reason), message)


@command("task verify")
def verify(cli: Invocation, name: str = NAME) -> None:
    """Check that an agent has done its task, and store a report.

    This looks at the outputs on disk and in git, checks the lease, and runs the
    task's checks. It exits 1 if any of them fails.
    """
    report = cli.team.verify(name)
    cli.answer(report, task_views.report(report), error=verdicts.of_report(report))


@command("task wait")
def wait(
    cli: Invocation,
    names: list[str] = NAMES,
    any_one: bool = option(
        "--any", "Return as soon as one agent delivers. Work that has landed does not count."
    ),
    timeout: float | None = option(
        "--timeout SECONDS", "Give up after this long. By default, there is no limit."
    ),
) -> None:
    """Wait until agents signal that their tasks are done.

    This exits 1 at the timeout, or when an agent is blocked or has stopped
    without delivering.
    """
    result = cli.team.wait(names, any=any_one, timeout=timeout)
    error = verdicts.of_wait(result, cli.team, any_one=any_one)
    cli.answer(result, [f"{name} delivered" for name in result.delivered], error=error)


@command("task cancel")
def cancel(cli: Invocation, name: str = NAME) -> None:
    """Cancel an agent's task. Its work is kept."""
    cancelled = cli.team.cancel(name)
    message = f"Cancelled {name}'s task. Its work stays." if cancelled else f"{name} has no task."
    cli.answer({"agent": name, "cancelled": cancelled}, message)


@command("task add")
def add(
    cli: Invocation,
    goal: str | None = options.GOAL,
    goal_file: str | None = options.GOAL_FILE,
    task_id: str | None = option(
        "--id ID", "The task's id. By default, an id is made from the task's content."
    ),
    after: list[str] | None = _AFTER,
    outputs: list[str] | None = options.OUTPUTS,
    checks: list[str] | None = options.CHECKS,
    allow: list[str] | None = ALLOW,
    model: str | None = _MODEL,
    profile: str = option(
        "--profile PROFILE",
        "The profile of the agent that does the task. To choose a runtime too, write "
        "developer=codex.",
        "developer",
    ),
    race: int = option(
        "--race COUNT",
        "Give the task to this many agents at once. The first result that passes verification "
        "wins.",
        1,
    ),
) -> None:
    """Put a task in the backlog, for `agenthome run` to do.

    Give the goal with either --goal or --goal-file.
    """
    task = cli.team.add_task(
        cli.read_goal(goal, goal_file),
        id=task_id,
        after=after or (),
        outputs=outputs or (),
        checks=checks or (),
        allow=allow,
        profile=profile,
        race=race,
        model=model,
    )
    cli.answer(task, f"{task.id} is {task.state}.")


@command("task import")
def import_(
    cli: Invocation,
    file: str | None = argument("[FILE]", "A TOML, Markdown, JSON or JSONL file of tasks.", None),
    label: str | None = option(
        "--issues LABEL", "Take the forge's open issues that have this label, and no file."
    ),
    dry_run: bool = DRY_RUN,
) -> None:
    """Put a list of tasks, or the forge's issues, in the backlog.

    --dry-run shows the ids and the order, and what is skipped. If any task is
    invalid, none is added. Importing again adds no task twice.
    """
    if file is not None and label is None:
        result = cli.team.import_tasks(file, dry_run=dry_run)
    elif label is not None and file is None:
        result = cli.team.import_issues(label, dry_run=dry_run)
    else:
        raise InputError("usage", "this takes one source of tasks", "Give FILE or --issues LABEL.")
    cli.answer(result, import_views.summary(result, dry_run=dry_run))


@command("task list")
def list_(cli: Invocation) -> None:
    """List the backlog, and the tasks that were assigned directly."""
    tasks = cli.team.tasks()
    cli.answer({"tasks": tasks}, task_views.listing(tasks))


@command("task show")
def show(cli: Invocation, task_id: str = TASK_ID) -> None:
    """Show a task, and the result, report and cost of each attempt at it."""
    task = cli.team.task(task_id)
    cli.answer(task, task_views.details(task))


@command("task retry")
def retry(cli: Invocation, ids: list[str] = TASK_IDS) -> None:
    """Queue abandoned, dropped, closed or blocked tasks again.

    Each task gets a full set of attempts. One that waits for a usage limit
    keeps its attempt, and is tried now.
    """
    _change_each(cli, ids, cli.team.retry_task)


@command("task drop")
def drop(cli: Invocation, ids: list[str] = TASK_IDS) -> None:
    """Give up tasks. Any work on them is saved.

    A task that was assigned directly, with `agenthome task assign`, is cancelled.
    """
    _change_each(cli, ids, cli.team.drop_task)


@command("task close")
def close(cli: Invocation, ids: list[str] = TASK_IDS) -> None:
    """Mark tasks as done, so that those after them can start.

    Use this for a task that needs no change, or that was done in another way.
    Any work on it is saved, and does not land. `agenthome task retry` undoes this.
    """
    _change_each(cli, ids, cli.team.close_task)


def _change_each(
    cli: Invocation, ids: list[str], change: "Callable[[str], agenthome.Task]"
) -> None:
    known = [cli.team.task(task_id).id for task_id in ids]  # A misspelt id changes nothing.
    tasks = [change(task_id) for task_id in known]
    cli.answer({"tasks": tasks}, [f"{task.id} is {task.state}." for task in tasks])
