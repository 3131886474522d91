"""The commands that write and approve a project's settings."""

import sys
from collections.abc import Callable, Iterator
from typing import TypeVar

import typer

import agenthome
from agenthome.cli.commands.define import DRY_RUN, command, option
from agenthome.cli.formatting import Remark, display_path
from agenthome.cli.invocation import Invocation, ignore
from agenthome.errors import InputError, RefusedError, short_list

R = TypeVar("R")


@command("init")
def init(
    cli: Invocation,
    detect: bool = option(
        "--detect",
        "Choose settings that fit the project, from its own files. Settings that you already have "
        "are kept.",
    ),
    trust: bool = option("--trust", "Approve the settings that --detect chooses."),
    dry_run: bool = DRY_RUN,
) -> None:
    """Write the project's settings file, agenthome.toml.

    Without --detect, this writes a commented starter file, unless there is one.
    --trust and --dry-run work only with --detect.
    """
    if detect:
        found = cli.team.detect(dry_run=dry_run, trust=trust)
        cli.answer(found, _detected(found, dry_run=dry_run, trusted=trust))
    elif dry_run or trust:
        flag = "--trust" if trust else "--dry-run"
        raise InputError("usage", f"{flag} needs --detect", "Add --detect, or leave it out.")
    else:
        path = cli.team.init()
        note = Remark("note: `agenthome init --detect` fills them in from the project's files")
        cli.answer({"path": path}, f"Settings are in {display_path(path)}", note)


@command("trust")
def trust(
    cli: Invocation,
    yes: bool = option("--yes", "Approve without asking, even on a terminal."),
    expect: str | None = option(
        "--expect DIGEST",
        "Approve only if the settings still have this digest, which --dry-run prints.",
    ),
    dry_run: bool = DRY_RUN,
) -> None:
    """Show and approve the commands in the repo's agenthome.toml.

    The repo's settings that run commands, pass on variables, or configure the
    sandbox or hosts take effect only once they are approved. On a terminal, this
    asks first. Without a terminal, it approves without asking.
    """
    review = cli.team.review_trust()
    lines = [f"{key} = {value}" for key, value in review.settings.items()]
    should_ask = not (review.trusted or yes or expect or dry_run) and sys.stdin.isatty()
    if not cli.printer.as_json:
        cli.printer.show(lines)
    elif should_ask:
        cli.printer.show(map(Remark, lines))
    if should_ask and not typer.confirm("Let these take effect?", err=True):
        hint = "Edit agenthome.toml if you need to, then run `agenthome trust` again."
        raise RefusedError("untrusted", "nothing was approved", hint)
    result = review if dry_run else cli.team.trust(expect=expect or review.digest)
    message = f"{'Approved' if result.trusted else 'Not approved'}, with digest {result.digest}"
    cli.answer(result, message if result.settings else "Nothing needs approval.")


def offering_to_detect(cli: Invocation, work: Callable[[], R]) -> R:
    """Do `work`. If it lacks a `land.check`, offer a person the detected one, and do it again."""
    try:
        return work()
    except RefusedError as error:
        if not (error.code == "no_check" and cli.can_ask and cli.team.allows("trust")):
            raise
        cli.printer.stop_spinner()
        found = cli.team.detect(dry_run=True, trust=True)
        opening = "This project has tests, but no land.check to run them. These fit it:"
        if not _offer(cli, cli.team_of(None, ignore), found, opening):
            raise
    return work()


def offer_first(cli: Invocation, repos: list[str] | None) -> None:
    """In a project with no settings, ask a person about the detected ones, once."""
    later = "`agenthome init --detect --trust`"
    opening = "This project has no settings yet. These fit it:"
    if not cli.can_ask:
        cli.printer.remark(f"note: this project has no settings; {later} sets up its tests")
        return
    found, silent = cli.team_of(repos).suggested_settings(), cli.team_of(repos, ignore)
    if found and not _offer(cli, silent, found, opening):
        silent.decline_settings()
        cli.printer.remark(f"note: agents get no dependencies until you run {later}")


def _offer(
    cli: Invocation, team: "agenthome.Team", found: "agenthome.Detected", opening: str
) -> bool:
    """Detecting has given its notes by now, so `team` should be one that shows none."""
    cli.printer.show(map(Remark, [opening, "", *_choices(found), ""]))
    question = f"Save them in {display_path(found.path)}, and use them?"
    if not typer.confirm(question, err=True):
        return False
    team.detect(trust=True)
    cli.printer.remark(f"note: commit {found.path.name} to share these settings")
    return True


def _detected(found: "agenthome.Detected", *, dry_run: bool, trusted: bool) -> Iterator[str]:
    if lines := list(_choices(found)):
        yield from [*lines, ""]
    if dry_run or not lines:
        yield "Nothing was written."
    elif trusted:
        yield f"Settings are in {display_path(found.path)}, and are approved."
    else:
        yield f"Settings are in {display_path(found.path)}. Nothing has been run."
        yield "Next, approve them with `agenthome trust`."


def _choices(found: "agenthome.Detected") -> Iterator[str]:
    import json

    for choice in found.settings:
        yield f"{choice.key} = {json.dumps(choice.value, ensure_ascii=False)}"
        yield f"  {choice.reason}"
    if found.included:
        yield f".worktreeinclude lists {short_list(found.included, 20)}"
        yield "  Each worktree gets a copy of these ignored files."
