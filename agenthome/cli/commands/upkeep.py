"""The commands that look after a team as a whole."""

import sys
from collections.abc import Iterator, Sequence

import typer

import agenthome
from agenthome.cli import verdicts
from agenthome.cli.commands.define import AGENTS_LIVE_OR_RETIRED, DRY_RUN, argument, command, option
from agenthome.cli.formatting import Grid, Remark, to_the_minute, wrapped
from agenthome.cli.invocation import Invocation
from agenthome.errors import RefusedError, did_you_mean
from agenthome.util import text

# How far back to look for the name that a misspelt one may stand for.
_EVENTS_FOR_NAMES = 10_000


@command("doctor")
def doctor(
    cli: Invocation,
    fix: bool = option("--fix", "Repair the problems that can be repaired safely."),
) -> None:
    """Find problems with the team, and show how to fix each one.

    This exits 1 if a problem remains.
    """
    result = cli.team.doctor(fix=fix)
    cli.answer(result, _diagnosis(result), error=verdicts.of_diagnosis(result))


def _diagnosis(result: "agenthome.Diagnosis") -> Iterator[str]:
    yield from (f"fixed: {problem.message}" for problem in result.fixed)
    for label, problems in (("problem", result.problems), ("note", result.notes)):
        for problem in problems:
            yield f"{label}: {problem.message}"
            yield f"  {problem.remedy}"
    if result.ok:
        yield "No problems."


@command("gc")
def gc(
    cli: Invocation,
    older_than: float = option(
        "--older-than DAYS", "Delete archives and events that are older than this many days.", 30
    ),
    dry_run: bool = DRY_RUN,
) -> None:
    """List the archives of saved work, and delete old archives and events.

    This cannot be undone: an agent cannot be restored once its archive is gone.
    To only list the archives, add --dry-run.
    """
    archives = cli.team.gc(older_than=older_than, dry_run=dry_run)
    removed = "would be removed" if dry_run else "removed"
    rows = (
        {
            "AGENT": archive.agent,
            "KIND": archive.kind,
            "SAVED (UTC)": to_the_minute(archive.created),
            "SIZE": f"{archive.size / 1000:,.0f} kB",
            "RESULT": removed if archive.removed else "kept",
        }
        for archive in archives
    )
    cli.answer({"archives": archives}, Grid(rows, "No archives."))


@command("uninstall")
def uninstall(
    cli: Invocation,
    purge: bool = option("--purge", "Also delete the archives, tasks and logs. This is final."),
    yes: bool = option("--yes", "Do not ask, even if something would be lost."),
    dry_run: bool = DRY_RUN,
) -> None:
    """Retire everyone, and take agenthome out of this repo.

    Each agent's work is saved, and `agenthome team restore` still brings it back,
    unless you add --purge. Branches with unlanded work and tracked files stay.

    This first says what would be lost. On a terminal it then asks. Without one,
    it needs --yes if anything would be lost.
    """
    plan = cli.team.uninstall(purge=purge, dry_run=True)
    cli.printer.stop_spinner()
    if not (plan.agents or plan.removed):
        cli.answer(plan, "Nothing to uninstall.", _section("Kept:", plan.kept))
        return
    if dry_run:
        cli.answer(plan, _uninstall_plan(plan))
        return
    should_ask = not yes and sys.stdin.isatty()
    if not cli.printer.as_json:
        cli.printer.show(_uninstall_plan(plan))
    elif should_ask:
        cli.printer.show(map(Remark, _uninstall_plan(plan)))
    if should_ask and not typer.confirm("Uninstall?", err=True):
        raise RefusedError("declined", "nothing was changed", "To go ahead, run it again.")
    if plan.lost and not (yes or should_ask):
        hint = "Nothing was changed. To go ahead anyway, add --yes."
        cli.answer(plan, error=RefusedError("would_lose_work", "something would be lost", hint))
    cli.answer(cli.team.uninstall(purge=purge), "Uninstalled.")


def _uninstall_plan(plan: "agenthome.Uninstalled") -> Iterator[str]:
    names = [", ".join(agent.name for agent in plan.agents)] if plan.agents else []
    yield from _section("To retire:", names)
    yield from _section("To remove:", plan.removed)
    yield from _section("To keep:", plan.kept)
    yield from _section("Lost for good:", plan.lost) if plan.lost else ["No work is lost."]


def _section(heading: str, items: Sequence[str]) -> Iterator[str]:
    if items:
        yield heading
    for item in items:
        yield from wrapped(f"  {text.printable(item)}")


@command("events")
def events(
    cli: Invocation,
    agent: str | None = option(
        "--agent NAME", "Show only this agent's events.", autocompletion=AGENTS_LIVE_OR_RETIRED
    ),
    follow: bool = option("--follow", "Keep printing new events as they happen."),
    last: int | None = option("--last N", "Show only the last N past events."),
) -> None:
    """Show the log of what has happened to the team, oldest first."""
    if follow:
        cli.printer.stream(cli.team.events(agent, follow=True, last=last), _event_line)
        return
    logged = cli.team.events(agent, last=last)
    if logged or last == 0:
        cli.answer({"events": logged}, map(_event_line, logged))
    elif agent:
        names = {event.agent for event in cli.team.events(last=_EVENTS_FOR_NAMES) if event.agent}
        message = f"No events for {agent}. {did_you_mean(agent, names, '')}"
        cli.answer({"events": logged}, message.strip())
    else:
        cli.answer({"events": logged}, "No events yet.")


def _event_line(event: "agenthome.LoggedEvent") -> str:
    """The columns have fixed widths, since with `--follow` the later rows are not known yet."""
    time = event.time[:19].replace("T", " ")
    return f"{time}Z  {event.kind:<15} {event.agent or '-':<12} {' '.join(event.message.split())}"


@command("spares fill")
def fill_spares(
    cli: Invocation, count: int = argument("COUNT", "How many spares to have ready.")
) -> None:
    """Check out spare worktrees until COUNT are ready.

    `agenthome team add` is faster when it can use a spare.
    """
    ready = cli.team.fill_spares(count)
    cli.answer({"spares": ready}, f"{text.count(ready, 'spare')} ready.")


@command("spares clear")
def clear_spares(cli: Invocation) -> None:
    """Remove every spare worktree."""
    removed = cli.team.clear_spares()
    cli.answer({"removed": removed}, f"Removed {text.count(removed, 'spare')}.")
