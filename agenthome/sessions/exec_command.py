"""`exec`: preparing one command to run as an agent, outside tmux."""

from collections.abc import Sequence

from agenthome.errors import InputError
from agenthome.process import as_agent
from agenthome.results.agents import Command
from agenthome.state.context import Context
from agenthome.workspace import start_checks


def prepare(context: Context, name: str, argv: Sequence[str]) -> Command:
    if not argv:
        raise InputError("usage", "no command was given", "Write: agenthome exec NAME -- COMMAND")
    return as_agent.as_agent(context, start_checks.load_startable(context, name), argv, "exec")
