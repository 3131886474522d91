"""Choosing an agent's site. The code for other machines is loaded only if an agent is on one."""

from collections.abc import Iterable

from agenthome.hosts.local import LocalSite
from agenthome.project.agent import Agent
from agenthome.project.config.hosts import LOCAL
from agenthome.project.context import Context
from agenthome.project.site import Site
from agenthome.project.store.records import Placement


def of(agent: Agent) -> Site:
    if agent.record.host is None:
        return LocalSite(agent)
    from agenthome.hosts.remote import RemoteSite

    return RemoteSite(agent)


def find(context: Context, name: str | None) -> Placement | None:
    if name in (None, LOCAL):
        return None
    from agenthome.hosts import lookup

    return lookup.find(context, str(name))


def poll(agents: Iterable[Agent], *, wake: bool = False) -> dict[Agent, str]:
    remote = [agent for agent in agents if agent.record.host]
    if not remote:
        return {}
    from agenthome.hosts import polling

    return polling.poll(remote, wake=wake)
