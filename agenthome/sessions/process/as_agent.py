"""Preparing a command to run as an agent: its environment and, if it has one, its sandbox."""

from collections.abc import Sequence

from agenthome.project.agent import Agent
from agenthome.results.agents import Command
from agenthome.sessions.process import environment
from agenthome.sessions.process.sandbox import bubblewrap
from agenthome.sessions.runtimes import registry
from agenthome.sessions.runtimes.definition import Runtime


def as_agent(agent: Agent, argv: Sequence[str], purpose: str) -> Command:
    runtime = registry.get(agent.context, agent.record.runtime)
    cwd = agent.worktree if agent.has_worktree else agent.home
    env = environment.for_agent(agent, purpose, runtime.env)
    return confined(agent, runtime, Command(tuple(argv), cwd, env))


def confined(agent: Agent, runtime: Runtime, command: Command) -> Command:
    return bubblewrap.confine(agent, runtime, command) if agent.record.sandbox else command
