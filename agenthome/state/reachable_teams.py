"""Which team a name belongs to. A folder outside any repo can have agents in several."""

from collections.abc import Callable, Sequence

from agenthome.state import agents, locate
from agenthome.state.context import Progress, Site
from agenthome.state.locate import Place


def reachable(where: Place, progress: Progress | None) -> list[Site]:
    linked = [] if where.common else locate.linked(where)
    return [Site(found, progress) for found in (where, *linked)]


def owner(sites: list[Site], name: str) -> Site:
    """The team with this agent, live or retired; failing that, the nearest."""
    if len(sites) == 1:
        return sites[0]
    live = (site for site in sites if agents.exists(site.store, name))
    pattern = f"archives/{agents.check_name(name).lower()}.*"
    return next(live, None) or next((s for s in sites if any(s.store.glob(pattern))), sites[0])


def split(sites: list[Site], names: Sequence[str]) -> dict[Site, list[str]]:
    groups: dict[Site, list[str]] = {}
    for name in {name.lower(): name for name in names}.values():
        groups.setdefault(owner(sites, name), []).append(name)
    return groups


def everyone(sites: list[Site], choose: Callable[[Site], list[str]]) -> dict[Site, list[str]]:
    return {site: names for site in sites if (names := choose(site))}
