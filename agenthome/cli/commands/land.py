"""`agenthome land` and `agenthome revert`."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import typer

from agenthome.cli import delivery_views, verdicts
from agenthome.cli.commands.define import AGENTS, DRY_RUN, NAME_OR_TASK, argument, command, option
from agenthome.cli.commands.settings import offering_to_detect
from agenthome.cli.invocation import Invocation
from agenthome.errors import RefusedError

NO_CHECK = option("--no-check", "Go on without `land.check`, so with untested work.")
_NAMES = argument(
    "[NAME]...",
    "The agents' names. By default, the agent whose worktree you are in.",
    None,
    autocompletion=AGENTS,
)
_MESSAGE = typer.Option(
    None,
    "-m",
    "--message",
    metavar="TEXT",
    help="The commit's message. By default, it is made from the task's goal.",
)


@command("land")
def land(
    cli: Invocation,
    names: list[str] | None = _NAMES,
    wait: bool = option("--wait", "First wait until the work is delivered."),
    timeout: float | None = option("--timeout SECONDS", "With --wait, give up after this long."),
    commit: bool = option("--commit", "First commit whatever is uncommitted."),
    retire: bool = option("--retire", "Then retire the agent, even if `new` did not make it."),
    keep: bool = option("--keep", "Do not retire an agent that `new` made."),
    strategy: str | None = option(
        "--strategy NAME", "merge, rebase or squash. By default, the `land.strategy` setting."
    ),
    squash: bool = option("--squash", "Short for --strategy squash."),
    into: str | None = option(
        "--into BRANCH", "Land on this branch, and not on the one that the agent started from."
    ),
    message: str | None = _MESSAGE,
    check_only: bool = option("--check-only", "Run every check, but do not move main."),
    no_check: bool = NO_CHECK,
    prove: bool = option("--prove", "Find out whether the work's tests fail without its change."),
    dry_run: bool = DRY_RUN,
) -> None:
    """Test an agent's work, put it on main, and clean up.

    This checks the lease, any open task and the reviews, and runs the
    `land.check` setting on the merged result. Only then does main move. Nothing
    is pushed. An agent that `agenthome new` made is then stopped and retired.

    With several names, the agents that pass are landed even if others fail.
    --dry-run runs no check commands; --check-only does.
    """
    cli.printer.is_brief = sys.stderr.isatty()
    trial = {"check_only": check_only, "dry_run": dry_run}
    options: dict[str, Any] = {
        "wait": wait,
        "timeout": timeout,
        "commit": commit,
        "retire": retire,
        "keep": keep,
        "strategy": strategy,
        "squash": squash,
        "into": into,
        "message": message,
        "no_check": no_check,
        "prove": prove,
        **trial,
    }
    try:
        if names and len(names) > 1:
            _land_several(cli, names, options, trial)
        else:
            _land_one(cli, names[0] if names else None, options, trial)
    except KeyboardInterrupt:
        raise verdicts.interrupted("the land was interrupted") from None


def _land_one(
    cli: Invocation, name: str | None, options: dict[str, Any], trial: dict[str, bool]
) -> None:
    work = partial(cli.team.land, name, **options)
    try:
        result = offering_to_detect(cli, work)
    except RefusedError as error:
        can_commit = error.code == "uncommitted" and not error.details.get("is_writing")
        if not (can_commit and _agrees_to_commit(cli, error.message)):
            raise
        result = offering_to_detect(cli, partial(work, commit=True))
    cli.answer(result, delivery_views.landed_and_why(result, **trial))


def _land_several(
    cli: Invocation, names: Sequence[str], options: dict[str, Any], trial: dict[str, bool]
) -> None:
    batch = offering_to_detect(cli, partial(cli.team.land_many, names, **options))
    uncommitted = [failure for failure in batch.failed if failure.code == "uncommitted"]
    if agreed := [f.agent for f in uncommitted if _agrees_to_commit(cli, f.reason)]:
        others = tuple(failure for failure in batch.failed if failure.agent not in agreed)
        cli.printer.show(delivery_views.batch(replace(batch, failed=()), **trial))
        again = partial(cli.team.land_many, agreed, **options)
        batch = offering_to_detect(cli, partial(again, commit=True))
        batch = replace(batch, failed=(*others, *batch.failed))
    error = verdicts.of_batch(batch, is_trial=any(trial.values()))
    cli.answer(batch, delivery_views.batch(batch, **trial), error=error)


def _agrees_to_commit(cli: Invocation, problem: str) -> bool:
    if cli.params["check_only"] or cli.params["commit"] or not cli.can_ask:
        return False
    cli.printer.stop_spinner()
    cli.printer.remark(f"{problem}.")
    return typer.confirm("Commit them, and land?", err=True)


@command("revert")
def revert(
    cli: Invocation,
    what: str = NAME_OR_TASK,
    reason: str = option("--reason TEXT", "What is wrong with the work. Its agent is told.", ""),
    submit: bool = option("--submit", "Open a pull request, for a main that is protected."),
    message: str | None = _MESSAGE,
    no_check: bool = NO_CHECK,
    dry_run: bool = DRY_RUN,
) -> None:
    """Take a land off main, with a new commit.

    A name means that agent's latest land, also after it has retired. The result
    must pass `land.check`. The task is then open again, and whoever fixes it gets
    the work back, so that all of it lands next time. If later work conflicts,
    nothing changes.
    """
    cli.printer.is_brief = sys.stderr.isatty()
    work = partial(
        cli.team.revert,
        what,
        reason=reason,
        submit=submit,
        message=message,
        no_check=no_check,
        dry_run=dry_run,
    )
    result = offering_to_detect(cli, work)
    cli.answer(result, delivery_views.reverted(result, dry_run=dry_run))
