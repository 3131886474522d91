"""The top-level commands that bring agents' work to main."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from agenthome.cli import missing_check, verdicts, views
from agenthome.cli.common import DryRun, Json, Name, NoCheck, OptionalName, RequiredNames, open_team
from agenthome.cli.screen import Screen, display_path
from agenthome.errors import AgenthomeError, InputError, short_list
from agenthome.project.config import schema
from agenthome.results.remotes import Pulled
from agenthome.util.text import count

if TYPE_CHECKING:
    from agenthome.results.landing import Batch

app = typer.Typer()


@app.command()
def conflicts(ctx: typer.Context, as_json: Json = False) -> None:
    """Predict merge conflicts between agents, and with main.

    Uncommitted work counts too. This changes nothing, and exits 1 if it finds a
    conflict.
    """
    team, screen = open_team(ctx, as_json)
    pairs = team.conflicts()
    lines = [f"{' and '.join(pair.between)}: {short_list(pair.paths, 20)}" for pair in pairs]
    refusal = verdicts.of_conflicts(pairs)
    screen.verdict({"conflicts": pairs}, refusal, lambda: screen.lines(lines or ["No conflicts."]))


@app.command()
def sync(
    ctx: typer.Context,
    name: OptionalName = None,
    everyone: Annotated[
        bool, typer.Option("--all", help="Sync every agent that is on its own branch.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Merge main into an agent's branch.

    Give a name or --all. The agent's uncommitted edits are kept. If the merge
    conflicts, nothing changes.
    """
    team, screen = open_team(ctx, as_json)
    if (name is not None) == everyone:
        message = "a name cannot be used with --all" if everyone else "no agent was named"
        raise InputError("usage", message, "Give a name, or --all.")
    results = team.sync_all() if name is None else [team.sync(name)]
    lines = [views.synced(result) for result in results]
    data = {"synced": results, "failed": []} if everyone else results[0]
    screen.answer(data, lambda: screen.lines(lines or ["No agents."]))


@app.command()
def diff(ctx: typer.Context, name: Name, as_json: Json = False) -> None:
    """Show what landing an agent's work would change on main.

    Uncommitted work is not included.
    """
    team, screen = open_team(ctx, as_json)
    result = team.diff(name)

    def for_people() -> None:
        screen.patch(result.patch)
        summary = f"{count(len(result.paths), 'path')} would change"
        if result.conflicts:
            summary = f"it conflicts in {short_list(result.conflicts)}, so this is not the merge"
        screen.print_stderr(f"note: {result.agent} at {result.commit[:10]}: {summary}")

    screen.answer(result, for_people)


@app.command()
def land(
    ctx: typer.Context,
    names: RequiredNames,
    squash: Annotated[
        bool, typer.Option("--squash", help="Land each agent's work as one commit.")
    ] = False,
    check_only: Annotated[
        bool, typer.Option("--check-only", help="Run every check, but do not move main.")
    ] = False,
    no_check: NoCheck = False,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Merge agents' work into main, if it passes every check.

    This checks the lease, any open task and the reviews, and runs the
    `land.check` setting on the merged result. Only then does main move. Nothing
    is pushed. Work that changes tests must also pass main's, or be approved.

    With several names, the agents that pass are landed even if others fail.
    --dry-run runs no check commands; --check-only does.
    """
    team, screen = open_team(ctx, as_json)
    flags = {"check_only": check_only, "dry_run": dry_run}
    options = {"squash": squash, "no_check": no_check, **flags}
    offering = partial(missing_check.offering_to_detect, team, screen, dry_run=dry_run)
    if len(names) == 1:
        result = offering(partial(team.land, names[0], **options))
        message = views.landed(result, **flags)
        screen.answer({**schema.to_json_data(result), **flags}, lambda: screen.line(message))
        return
    batch = offering(partial(team.land_many, names, **options))
    refusal = verdicts.of_batch(batch, is_trial=check_only or dry_run)
    data = {**schema.to_json_data(batch), **flags}
    screen.verdict(data, refusal, lambda: _show_batch(screen, batch, **flags))


@app.command()
def submit(
    ctx: typer.Context,
    name: Name,
    draft: Annotated[
        bool, typer.Option("--draft", help="Open the pull request as a draft.")
    ] = False,
    branch: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The remote branch to push to. By default, it is named after the agent and "
            "the task.",
        ),
    ] = None,
    no_check: NoCheck = False,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Push an agent's work, and open or update its pull request.

    The work must first pass the checks of `agenthome land`, against the remote's
    main. --dry-run fetches, but runs no check commands and pushes nothing.
    """
    team, screen = open_team(ctx, as_json)
    work = partial(
        team.submit, name, draft=draft, branch=branch, dry_run=dry_run, no_check=no_check
    )
    result = missing_check.offering_to_detect(team, screen, work, dry_run=dry_run)
    data = {**schema.to_json_data(result), "dry_run": dry_run}
    screen.answer(data, lambda: screen.lines(views.submitted(result, dry_run=dry_run)))


@app.command()
def pull(ctx: typer.Context, dry_run: DryRun = False, as_json: Json = False) -> None:
    """Update main from the remote, and follow up on pull requests.

    Main is only fast-forwarded. A task whose pull request was merged counts as
    landed. A pull request with a failed check, a conflict or a request for
    changes goes back to its agent.
    """
    team, screen = open_team(ctx, as_json)
    try:
        result = team.pull(dry_run=dry_run)
    except AgenthomeError as error:
        if isinstance(done := error.details.pop("done", None), Pulled):  # One part of it failed.
            screen.verdict(done, error, lambda: _show_pulled(screen, done, dry_run=dry_run))
        raise
    data = {**schema.to_json_data(result), "dry_run": dry_run}
    screen.answer(data, lambda: _show_pulled(screen, result, dry_run=dry_run))


def _show_batch(screen: Screen, batch: "Batch", *, check_only: bool, dry_run: bool) -> None:
    verb = f"Landed on {batch.branch} at {batch.after[:10]}"
    if dry_run or check_only:
        verb = "Would land, if their checks pass" if dry_run else "Passed every gate"
    if batch.landed:
        is_untested = "untested" in batch.evidence.values() and not dry_run
        remark = f" ({views.UNTESTED})" if is_untested else ""
        screen.line(f"{verb}: {', '.join(batch.landed)}{remark}")
    for failure in batch.failed:
        screen.lines([f"Not {failure.agent}: {failure.reason}", f"  {failure.hint}"])
        screen.lines([f"  Its log is {display_path(failure.log)}"] if failure.log else [])


def _show_pulled(screen: Screen, result: "Pulled", *, dry_run: bool) -> None:
    if result.before == result.after:
        screen.line(f"{result.branch} is up to date with {result.upstream}.")
    else:
        verb = "Would move" if dry_run else "Moved"
        screen.line(f"{verb} {result.branch} to {result.upstream}, at {result.after[:10]}.")
    would = "would be " if dry_run else ""
    for item in result.submitted:
        what = (
            views.pull_request(item.pull_request)
            if item.pull_request
            else f"{item.branch} (no pull request)"
        )
        outcome = {
            "landed": f"{would}landed; {item.detail}".removesuffix("; "),
            "sent_back": f"{would}sent back: {item.detail}",
            "waiting": f"not sent back yet: {item.detail}",
        }.get(item.outcome, item.detail)
        screen.line(f"  {item.agent}, {what}: {outcome}".removesuffix(": "))
    sent_back = [item.agent for item in result.submitted if item.outcome == "sent_back"]
    if sent_back and not dry_run:
        names = " ".join(sent_back)
        screen.print_stderr(
            f"hint: Run `agenthome team up {names}`, wait for the fix, then submit again."
        )
