"""Marking the functions that must run where their agent's files and processes are."""

from collections.abc import Callable
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

from agenthome import hosts
from agenthome.state.agent import Agent

P = ParamSpec("P")
R = TypeVar("R")


def on_host(
    function: Callable[Concatenate[Agent, P], R],
) -> Callable[Concatenate[Agent, P], R]:
    """For an agent on a host, run the function there, with the host's own record of the agent.

    The other arguments and the result travel as JSON, in the shapes that their annotations give.
    If the caller holds the agent's lock, the host takes its own too. The host takes every caller
    for a person, so permissions must be checked before the call.
    """

    @wraps(function)
    def wrapper(agent: Agent, /, *args: P.args, **kwargs: P.kwargs) -> R:
        if agent.host is None:
            return function(agent, *args, **kwargs)
        return hosts.call.run(agent, function, *args, **kwargs)

    return wrapper
