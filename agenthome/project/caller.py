"""Who is running this command: a person, or one of the team's agents.

This only prevents accidents. An agent can pose as a person by changing its folder and environment.
"""

import os
from contextlib import suppress
from pathlib import Path

from agenthome.errors import InputError
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store import identity, records
from agenthome.util.value import Value


class Caller(Value):
    """Who is running a command."""

    agent: Agent | None
    """The agent whose environment the command has, or whose home it runs in. Otherwise None."""
    has_agent_env: bool
    """False for a process that is only inside an agent's home, which may be a person's shell."""
    homes: tuple[Path, ...]
    """Every home that the caller may be acting from, the most certain first."""


def identify(context: Context) -> Caller:
    place = context.place
    from_env = os.environ.get("AGENTHOME_HOME")
    candidates = [Path(from_env) if from_env else None, place.home]
    with suppress(OSError):
        candidates.append(identity.enclosing_home(Path.cwd()))
        # `work-main` is a link out of the home, so only the shell's `PWD` still shows the home.
        if os.path.samefile(pwd := os.environ.get("PWD", ""), os.curdir):
            candidates.append(identity.enclosing_home(Path(pwd)))
    homes = tuple(home.resolve() for home in candidates if home)
    owners = (owner for owner in map(identity.read, homes) if owner and owner.store == place.store)
    owner, own = next(owners, None), identity.in_environment()
    if owner and own and own.store != owner.store and records.exists(own.store, own.name):
        message = f"this command is run by {own.home}, but in {owner.home}, of another team"
        raise InputError("ambiguous", message, "Go back to your own home, and run it there.")
    return Caller(context.find_agent(owner.name) if owner else None, bool(from_env), homes)
