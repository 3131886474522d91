"""The commands that show what agents are doing, and what they have changed."""

from agenthome.cli import agent_views
from agenthome.cli.commands.define import (
    NAME,
    command,
    option,
)
from agenthome.cli.formatting import Patch, Remark
from agenthome.cli.invocation import Invocation
from agenthome.errors import AgenthomeError, short_list
from agenthome.util.text import count


@command("status")
@command("team list")
def status(
    cli: Invocation,
    retired: bool = option("--retired", "Instead, list the retired agents that can be restored."),
) -> None:
    """List the agents, with each one's activity, task and changes.

    An agent that needs a person is marked with "!".
    """
    agents = cli.team.agents(retired=retired)
    view = agent_views.restorable if retired else agent_views.listing
    cli.answer({"agents": agents}, view(agents))


def show_agents_or_help(cli: Invocation) -> None:
    """What a bare `agenthome` does."""
    try:
        agents = cli.team.agents()
    except AgenthomeError as error:
        cli.answer({}, cli.get_help().splitlines(), Remark(f"warning: {error.message}"))
        return
    cli.answer({}, agent_views.listing(agents) if agents else cli.get_help().splitlines())


@command("diff")
def diff(cli: Invocation, name: str = NAME) -> None:
    """Show what landing an agent's work would change on main.

    Uncommitted work is not included.
    """
    result = cli.team.diff(name)
    summary = f"{count(len(result.paths), 'path')} would change"
    if result.conflicts:
        summary = f"it conflicts in {short_list(result.conflicts)}, so this is not the merge"
    note = Remark(f"note: {result.agent} at {result.commit[:10]}: {summary}")
    cli.answer(result, Patch(result.patch), note)
