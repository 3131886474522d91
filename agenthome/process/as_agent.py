"""Preparing a command to run as an agent: its environment and, if it has one, its sandbox."""

from collections.abc import Sequence

from agenthome.process import bubblewrap, environment
from agenthome.results.agents import Command
from agenthome.runtimes import registry
from agenthome.runtimes.definition import Runtime
from agenthome.state.agents import Record
from agenthome.state.context import Context


def as_agent(context: Context, record: Record, argv: Sequence[str], purpose: str) -> Command:
    runtime = registry.get(context, record.runtime)
    cwd = record.worktree if record.has_worktree else record.home
    env = environment.for_agent(context, record, purpose, runtime.env)
    return confined(context, record, runtime, Command(tuple(argv), cwd, env))


def confined(context: Context, record: Record, runtime: Runtime, command: Command) -> Command:
    return bubblewrap.confine(context, record, runtime, command) if record.sandbox else command
