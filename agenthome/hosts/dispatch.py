"""Marking the functions that must run where their agent's files and processes are."""

from collections.abc import Callable
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

from agenthome import hosts
from agenthome.state.agents import Record
from agenthome.state.context import Context

P = ParamSpec("P")
R = TypeVar("R")


def on_host(
    function: Callable[Concatenate[Context, Record, P], R],
) -> Callable[Concatenate[Context, Record, P], R]:
    """For an agent on a host, run the function there, with the host's own record of the agent.

    The other arguments and the result travel as JSON, in the shapes that their annotations give.
    If the caller holds the agent's lock, the host takes its own too. The host takes every caller
    for a person, so permissions must be checked before the call.
    """

    @wraps(function)
    def wrapper(context: Context, record: Record, /, *args: P.args, **kwargs: P.kwargs) -> R:
        if record.host is None:
            return function(context, record, *args, **kwargs)
        return hosts.call.run(context, record, function, *args, **kwargs)

    return wrapper
