"""Removing the team's copy of the repo from the hosts that its agents have shared.

An agent with a container or a Pod of its own takes that with it when it retires.
"""

from agenthome.agents.archive import catalog
from agenthome.errors import AgenthomeError, RefusedError
from agenthome.hosts import leftovers, lookup
from agenthome.hosts.link import call
from agenthome.project.context import Context
from agenthome.project.store import records
from agenthome.project.store.records import Placement
from agenthome.util import trash


def shared_hosts(context: Context) -> list[Placement]:
    """Each as it was when an agent was last put there."""
    team = [archive.record for archive in catalog.scan(context)[0]]
    team += records.readable(context.store)
    used = (record.host for record in team if record.host and record.host.team)
    return list({host.name: host for host in used if host.settings.is_shared}.values())


def clear(context: Context, hosts: list[Placement]) -> None:
    """A host that is gone for good must not stop an uninstall, so each failure is a warning."""
    for problem in leftovers.find(context):
        context.warn(f"{problem.message}. {problem.remedy}")
    for host in hosts:
        try:
            call.for_team(lookup.new_machine(context, host), _clear_there)
        except AgenthomeError as error:
            if error.code != "workspace_missing":
                context.warn(f"the team's copy of the repo is still on {host.name}: {error}")


def _clear_there(context: Context) -> None:
    if records.names(context.store) or catalog.ids(context):
        raise RefusedError("host_leftover", "it has work that was never fetched", "")
    trash.erase(context.root.parent)
