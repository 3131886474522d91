"""Which agent is running this command, if any. It stops accidents: an agent could lie."""

import os
from contextlib import suppress
from pathlib import Path

from agenthome.errors import InputError, RefusedError
from agenthome.store import identity, records
from agenthome.store.records import Record
from agenthome.store.site import Site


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
            return records.find(site.store, owner.name)
    return None


def at_home(site: Site) -> Record:
    """The agent whose home this is run in, or else the agent that runs it."""
    for home in (*filter(None, [site.place.home]), *homes(site)):
        owner = identity.read(home)
        if owner is None or owner.home != home:
            what = f"a moved or copied home: it was made at {owner.home}" if owner else "damaged"
            raise RefusedError("home_moved", f"{home} is {what}", "Run `agenthome doctor`.")
        if owner.store == site.store:
            return records.get(site.store, owner.name)
    hint = "Run it from an agent's home or worktree."
    raise InputError("not_in_a_home", "this is not an agent's home", hint)


def require_person(site: Site, doing: str) -> None:
    if agent := caller(site):
        message = f"{agent.name} is an agent, and only a person may {doing}"
        raise RefusedError("not_allowed", message, "Run it yourself, from outside any home.")


def require_lead(site: Site, doing: str, but_for: Record | None = None) -> None:
    """Refuse a worker's own processes. A person who is merely in its folder may go ahead."""
    agent = caller(site) if os.environ.get("AGENTHOME_HOME") else None
    if agent and not agent.tracks_main and agent != but_for:
        message = f"{agent.name} may not {doing}: only a person or a tracks_main agent may"
        raise RefusedError("not_allowed", message, "Report what you need to your lead.")
