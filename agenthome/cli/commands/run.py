"""`agenthome run`, and `report`, which says what came of it."""

from functools import partial

import agenthome
from agenthome.cli import run_views, verdicts
from agenthome.cli.commands.define import DRY_RUN, command, option
from agenthome.cli.commands.land import NO_CHECK
from agenthome.cli.commands.settings import offering_to_detect
from agenthome.cli.invocation import Invocation
from agenthome.errors import AgenthomeError

_HOSTS = option(
    "--host HOST",
    "Put workers on this host. Repeat to spread them over several. `local` means this machine, "
    "which is the default.",
)


@command("run")
def run(
    cli: Invocation,
    workers: int = option("--workers N", "How many workers run at once.", 3),
    attempts: int = option("--attempts N", "How many times to try each task.", 3),
    timeout: float = option("--timeout SECONDS", "Stop a worker this long after it starts.", 3600),
    budget: float | None = option(
        "--budget USD",
        "Stop the workers once the run has cost this many US dollars. Their work is kept for the "
        "next run. By default, there is no limit.",
    ),
    max_tokens: int | None = option(
        "--max-tokens N", "The same, in tokens. Use it for a runtime that reports no cost."
    ),
    submit: bool = option("--submit", "Open pull requests instead of landing."),
    auto_merge: bool = option(
        "--auto-merge",
        "Open pull requests, and have each merged once the forge's rules are met. The run waits "
        "for CI, and goes on to the tasks that come after.",
    ),
    hosts: list[str] | None = _HOSTS,
    no_check: bool = NO_CHECK,
    dry_run: bool = DRY_RUN,
) -> None:
    """Work through the backlog unattended.

    The run adds a new agent, called a worker, for each task. It verifies and
    lands the work, and gives it back to the worker if that fails. It ends when
    nothing more can be done without a person, and exits 1 if any task is left.
    """
    work = partial(
        cli.team.run,
        workers=workers,
        attempts=attempts,
        timeout=timeout,
        budget=budget,
        max_tokens=max_tokens,
        submit=submit,
        auto_merge=auto_merge,
        hosts=hosts or (),
        dry_run=dry_run,
        no_check=no_check,
    )
    try:
        summary = offering_to_detect(cli, work)
    except KeyboardInterrupt:
        raise _interrupted(cli.team) from None
    except AgenthomeError as error:
        if isinstance(stopped := error.details.pop("run", None), agenthome.RunSummary):
            cli.answer(stopped, run_views.summary(stopped), error=error)
        raise
    view = run_views.plan if dry_run else run_views.summary
    cli.answer(summary, view(summary), error=verdicts.of_run(summary))


@command("report")
def report(
    cli: Invocation,
    since: str | None = option(
        "--since TIME",
        "Report on all tasks since this local time or age, such as 22:00, 2026-05-01, yesterday "
        "or 8h. By default, the report is of the last run.",
    ),
) -> None:
    """Say what needs you, and what became of each task, as Markdown."""
    result = cli.team.report(since)
    cli.answer(result, run_views.markdown(result))


def _interrupted(team: "agenthome.Team") -> AgenthomeError:
    ours = {attempt.agent for task in team.tasks() if task.in_backlog for attempt in task.history}
    running = [agent.name for agent in team.agents() if agent.running and agent.name in ours]
    if not running:
        message = "the run was interrupted, and none of its workers is running"
        return verdicts.interrupted(message, running=running)
    message = f"the run was interrupted, and these are still running: {', '.join(running)}"
    hint = (
        "Run the same command to take them over. Each still stops at its timeout. "
        "`agenthome team down NAME` stops one, which uses up that attempt."
    )
    return verdicts.interrupted(message, hint, running=running)
