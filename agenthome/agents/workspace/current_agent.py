"""Which agent a command means when no name is given, as with `whoami` and `task done`."""

from agenthome.errors import InputError, RefusedError
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store import identity


def current_agent(context: Context) -> Agent:
    """The agent whose home the command is run in, or else the agent that runs it."""
    for home in (*filter(None, [context.place.home]), *context.caller.homes):
        owner = identity.read(home)
        if owner is None or owner.home != home:
            what = f"a moved or copied home: it was made at {owner.home}" if owner else "damaged"
            raise RefusedError("home_moved", f"{home} is {what}", "Run `agenthome doctor`.")
        if owner.store == context.store:
            return context.agent(owner.name)
    hint = "Run it from an agent's home or worktree."
    raise InputError("not_in_a_home", "this is not an agent's home", hint)
