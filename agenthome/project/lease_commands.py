"""`lease check`: deciding whose changes are meant."""

from agenthome.errors import InputError
from agenthome.lease import check
from agenthome.lease.check import LeaseCheck
from agenthome.state import agents, permissions
from agenthome.state.context import Site
from agenthome.workspace import health


def lease_check(site: Site, name: str | None, base: str | None, *, staged: bool) -> LeaseCheck:
    """The named agent's; with no name, those of the home or the checkout that this is run in."""
    if name is None and site.place.home is None:
        return check.of_checkout(site, base, staged=staged)
    record = permissions.at_home(site) if name is None else agents.get(site.store, name)
    health.refuse(health.serious(health.problems(site, record)))
    if record.slot is None:
        raise InputError(
            "not_a_repo", f"{record.name} has no worktree", "There is nothing to check."
        )
    return check.of_agent(site, record, base, staged=staged)
