"""A safe place to work for each AI coding agent: a home, a worktree and a branch of its own."""

from importlib import import_module
from typing import TYPE_CHECKING

from agenthome.version import VERSION

if TYPE_CHECKING:
    from agenthome.errors import AgenthomeError, CheckError, FailedError, InputError, RefusedError
    from agenthome.sessions.agent_summary import Agent
    from agenthome.state.context import Event
    from agenthome.team import Team

__version__ = VERSION
__all__ = [
    "Agent",
    "AgenthomeError",
    "CheckError",
    "Event",
    "FailedError",
    "InputError",
    "RefusedError",
    "Team",
]

_MODULES = {"Agent": "sessions.agent_summary", "Event": "state.context", "Team": "team"}


def __getattr__(name: str) -> object:
    # Loaded on first use: the hook that runs before each of an agent's writes needs none of them.
    if name not in __all__:
        raise AttributeError(f"module 'agenthome' has no attribute {name!r}")
    return getattr(import_module(f"agenthome.{_MODULES.get(name, 'errors')}"), name)
