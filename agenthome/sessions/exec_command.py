"""`exec`: preparing one command to run as an agent, outside tmux."""

import os
from collections.abc import Sequence
from pathlib import Path

from agenthome import hosts
from agenthome.errors import InputError
from agenthome.hosts.dispatch import on_host
from agenthome.process import as_agent
from agenthome.results.agents import Command
from agenthome.state import jsonfile
from agenthome.state.agent import Agent
from agenthome.state.context import Context
from agenthome.util import files
from agenthome.workspace import start_checks


def prepare(context: Context, name: str, argv: Sequence[str]) -> Command:
    if not argv:
        raise InputError("usage", "no command was given", "Write: agenthome exec NAME -- COMMAND")
    agent = start_checks.load_startable(context, name)
    if agent.host is None:
        return as_agent.as_agent(agent, argv, "exec")
    path = _prepare_in_file(agent, argv)
    script = hosts.exchange.python_script("run_prepared")
    machine = hosts.lookup.machine_of(agent)
    words = machine.shell(script, str(path), terminal=os.isatty(0) and os.isatty(1))
    return Command(tuple(words), context.root, dict(os.environ))


@on_host
def _prepare_in_file(agent: Agent, argv: Sequence[str]) -> Path:
    path = agent.state_folder / f"exec-{files.random_hex()}.json"
    jsonfile.save(path, prepare(agent.context, agent.name, argv), 0o600)
    return path
