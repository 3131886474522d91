"""The commands that remove agents, and bring them back."""

import sys

from agenthome.cli import agent_views
from agenthome.cli.commands.define import (
    DRY_RUN,
    OPTIONAL_NAMES,
    RETIRED_NAME,
    command,
    option,
)
from agenthome.cli.commands.options import HOST
from agenthome.cli.commands.team import answer_for_each
from agenthome.cli.invocation import Invocation
from agenthome.errors import InputError


@command("team retire")
def retire(
    cli: Invocation,
    names: list[str] | None = OPTIONAL_NAMES,
    everyone: bool = option("--all", "Retire every agent, except the one that runs the command."),
    merged: bool = option(
        "--merged",
        "Retire the agents whose work is on main, and that have nothing else in progress.",
    ),
    force: bool = option(
        "--force",
        "Retire an agent even if it is busy or broken, has uncommitted changes, or a hook fails. "
        "Its work is still saved.",
    ),
    dry_run: bool = DRY_RUN,
) -> None:
    """Save agents' work in an archive, then remove the agents.

    Give names, --all or --merged. A running agent is stopped if it is idle and
    its work has landed. An agent's branch is deleted only if its work has
    landed. `agenthome team restore` brings a retired agent back.
    """
    if bool(names) == (everyone or merged):
        message = "names cannot be used with --all or --merged" if names else "no agent was named"
        raise InputError("usage", message, "Give names, or --all, or --merged.")
    if names:
        agents = cli.team.retire_many(names, force=force, dry_run=dry_run)
    else:
        agents = cli.team.retire_all(merged=merged, force=force, dry_run=dry_run)
    answer_for_each(cli, agents, agent_views.retired, "No agent to retire.")


@command("team restore")
def restore(
    cli: Invocation,
    name: str = RETIRED_NAME,
    host: str | None = HOST,
) -> None:
    """Bring back the agent that last retired under this name.

    The agent gets its files and commits back, but not its secrets. It returns to
    the machine that it was on, unless --host names another.
    """
    cli.printer.is_brief = sys.stderr.isatty()
    agent = cli.team.restore(name, host=host)
    cli.answer({"agents": [agent]}, agent_views.added(agent, "Restored"))
