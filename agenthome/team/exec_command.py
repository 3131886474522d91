"""`exec`: preparing one command to run as an agent, outside tmux."""

import os
from collections.abc import Sequence
from pathlib import Path

from agenthome.agents.workspace import health
from agenthome.errors import InputError
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store.stored import Stored
from agenthome.results.agents import Command
from agenthome.sessions.process import as_agent
from agenthome.util import files

# For a host. The environment has secrets, so it cannot go on a command line.
_PREPARED = Stored("exec-{}.json", Command, mode=0o600)


def prepare(context: Context, name: str, argv: Sequence[str]) -> Command:
    if not argv:
        raise InputError("usage", "no command was given", "Write: agenthome exec NAME -- COMMAND")
    agent = health.load_startable(context, name)
    if agent.host is None:
        return _prepare_here(agent, argv)
    from agenthome.hosts import lookup
    from agenthome.hosts.link import call

    path = call.run(agent, _prepare_in_file, argv)
    script, terminal = call.python_script("run_prepared"), os.isatty(0) and os.isatty(1)
    words = lookup.machine_of(agent).shell(script, str(path), terminal=terminal)
    return Command(tuple(words), context.root, dict(os.environ))


def _prepare_here(agent: Agent, argv: Sequence[str]) -> Command:
    health.require_ready(agent)
    return as_agent.as_agent(agent, argv, "exec")


def _prepare_in_file(agent: Agent, argv: Sequence[str]) -> Path:
    key = files.random_hex()
    _PREPARED.save(agent.state_folder, _prepare_here(agent, argv), key)
    return _PREPARED.path(agent.state_folder, key)
