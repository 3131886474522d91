"""Which agent is running this command, if any. It stops accidents: an agent could lie."""

import os
from contextlib import suppress
from pathlib import Path

from agenthome.errors import InputError, RefusedError
from agenthome.state import agents, identity
from agenthome.state.agents import Record
from agenthome.state.context import Site


def homes(site: Site) -> list[Path]:
    """The homes that the caller may be acting from, the surest sign first."""
    found = [Path(home)] if (home := os.environ.get("AGENTHOME_HOME")) else []
    found += filter(None, [site.place.home])
    with suppress(OSError):
        found += filter(None, [identity.enclosing_home(Path.cwd())])
        # In `work-main/` only the shell's own idea of its folder still shows the home.
        if os.path.samefile(logical := os.environ.get("PWD", ""), os.curdir):
            found += filter(None, [identity.enclosing_home(Path(logical))])
    return [home.resolve() for home in found]


def caller(site: Site) -> Record | None:
    for home in homes(site):
        if (owner := identity.read(home)) and owner.store == site.store:
            return agents.find(site.store, owner.name)
    return None


def at_home(site: Site) -> Record:
    """The agent whose home this is run in, or else the agent that runs it."""
    for home in (*filter(None, [site.place.home]), *homes(site)):
        owner = identity.read(home)
        if owner is None or owner.home != home:
            what = f"a moved or copied home: it was made at {owner.home}" if owner else "damaged"
            raise RefusedError("home_moved", f"{home} is {what}", "Run `agenthome doctor`.")
        if owner.store == site.store:
            return agents.get(site.store, owner.name)
    hint = "Run it from an agent's home or worktree."
    raise InputError("not_in_a_home", "this is not an agent's home", hint)


def require_person(site: Site, doing: str) -> None:
    if agent := caller(site):
        raise _refusal(agent, doing, "a person")


def require_lead(site: Site, doing: str, but_for: str = "", *, by_folder: bool = False) -> None:
    """Refuse a worker's own processes, unless it is the agent named `but_for`.

    A person who is merely in a worker's folder may go ahead, except `by_folder`.
    """
    agent = caller(site) if by_folder or _is_launched() else None
    if agent and not agent.tracks_main and agent.name.lower() != but_for.lower():
        raise _refusal(agent, doing, "a person or a tracks_main agent")


def _is_launched() -> bool:
    return bool(os.environ.get("AGENTHOME_HOME"))


def _refusal(agent: Record, doing: str, who: str) -> RefusedError:
    hint = "Report what you need to your lead."
    hint += "" if _is_launched() else f" If you are not {agent.name}, leave its home first."
    return RefusedError("not_allowed", f"{agent.name} may not {doing}: only {who} may", hint)
