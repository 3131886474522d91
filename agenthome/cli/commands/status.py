"""The commands that show what agents are doing, and what they have changed."""

import os
import sys
from dataclasses import replace
from pathlib import Path

from agenthome.cli import agent_views
from agenthome.cli.commands.define import NAME_OR_HERE, command, named_or_here, option
from agenthome.cli.formatting import Patch, Remark, Styled, page_width
from agenthome.cli.invocation import Invocation
from agenthome.errors import AgenthomeError


@command("status")
@command("team list")
def status(
    cli: Invocation,
    retired: bool = option("--retired", "Instead, list the retired agents that can be restored."),
) -> None:
    """Show who is working, who needs you, and what to type next.

    An agent that needs a person comes first, and is marked with "!". LINES counts
    the lines added and removed that have not landed, committed or not.

    `agenthome status` and `agenthome team list` are the same command.
    """
    from agenthome.cli import status_view

    agents = cli.team.agents(retired=retired)
    view = agent_views.restorable if retired else status_view.listing
    is_empty = not (agents or retired or cli.printer.as_json)
    tasks = status_view.open_tasks(cli.team.tasks()) if is_empty else ()
    cli.answer({"agents": agents}, view(agents), tasks)


def show_agents_or_help(cli: Invocation) -> None:
    """What a bare `agenthome` does."""
    from agenthome.cli import status_view

    try:
        agents = cli.team.agents()
    except AgenthomeError as error:
        cli.answer({}, cli.get_help().splitlines(), Remark(f"warning: {error.message}"))
        return
    cli.answer({}, status_view.listing(agents) if agents else cli.get_help().splitlines())


@command("diff")
def diff(
    cli: Invocation,
    name: str | None = NAME_OR_HERE,
    stat: bool = option("--stat", "Show only how many lines change in each file."),
    committed: bool = option("--committed", "Leave out uncommitted work."),
) -> None:
    """Show an agent's changes, committed or not.

    First comes what landing its commit would change. Its uncommitted work
    follows, under a heading of its own. In a terminal, this uses git's pager and
    colours. Piped, it is a patch for `git apply`.
    """
    from agenthome.cli import diff_views, pager

    result = cli.team.diff(named_or_here(cli, name))
    if committed:
        files = tuple(file for file in result.files if not file.uncommitted)
        result = replace(result, uncommitted_paths=(), uncommitted_patch="", files=files)
    note = Remark(f"note: {result.agent} at {result.commit[:10]}: {diff_views.summary(result)}")
    patch = diff_views.patch(result)
    lines = diff_views.stat(result, page_width()) if stat else diff_views.patch_lines(patch)
    if sys.stdout.isatty() and not cli.printer.as_json:
        cli.printer.stop_spinner()
        pager.show(lines, _where_to_read_git_settings(cli))
        cli.answer(result, note)
    elif stat:
        cli.answer(result, Styled(lines), note)
    else:
        obstacle = diff_views.why_not_applicable(result)
        cli.answer(result, Patch(patch), note, [Remark(f"note: {obstacle}")] if obstacle else [])


def _where_to_read_git_settings(cli: Invocation) -> Path:
    """Never an agent's worktree, where the agent could have named the pager."""
    from agenthome.project import locate

    return locate.locate(cli.path(os.curdir)).common or Path(os.sep)
