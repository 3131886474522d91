"""What would stop each agent's work from landing: its lease, and conflicts.

An agent on a host is judged by its commits as last fetched, so that no host is asked.
"""

from collections.abc import Iterable
from contextlib import suppress

from agenthome.errors import AgenthomeError, disk_errors
from agenthome.guard.lease import check, load_from_main
from agenthome.landing import conflicts
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.results.landing import Conflict, LeaseCheck
from agenthome.team.overview.pace import Pace
from agenthome.team.overview.roster import Seen


class Leases:
    def __init__(self) -> None:
        self._checked: dict[object, LeaseCheck | None] = {}
        self._sweep = _sweep()

    def refresh(self, context: Context, team: Iterable[Seen]) -> tuple[LeaseCheck, ...]:
        work, known = _with_work(team), self._checked
        if self._sweep.is_due:
            with self._sweep.turn():
                known |= {
                    k: _lease(s.agent.within(context)) for k, s in work.items() if s.summary.changed
                }
        self._checked = {
            key: known[key] if key in known else _lease(seen.agent.within(context))
            for key, seen in work.items()
        }
        return tuple(filter(None, self._checked.values()))


class Conflicts:
    def __init__(self) -> None:
        self._found: tuple[Conflict, ...] = ()
        self._keys: set[object] = set()
        self._sweep, self._pace = _sweep(), Pace(0.25)

    def refresh(self, context: Context, team: Iterable[Seen]) -> tuple[Conflict, ...]:
        work = _with_work(team)
        if self._sweep.is_due or (work.keys() != self._keys and self._pace.is_due):
            self._keys = set(work)
            with self._sweep.turn(), self._pace.turn():
                agents = [seen.agent.within(context) for seen in work.values()]
                self._found = conflicts.without_asking_hosts(context, agents)
        return self._found


def _sweep() -> Pace:
    """Another edit to a changed file, or one in the main checkout, alters nothing in `Seen`."""
    return Pace(0.001, at_least=5)


def _with_work(team: Iterable[Seen]) -> dict[object, Seen]:
    """The agents that have changed something, each under a key that changes with its work."""
    return {
        (seen.agent.id, seen.stamp, agent.ahead, agent.behind, agent.changed): seen
        for seen in sorted(team, key=lambda seen: seen.agent.name.lower())
        if (agent := seen.summary).state == "ready" and (agent.ahead or agent.changed)
    }


def _lease(agent: Agent) -> LeaseCheck | None:
    """None if it cannot be checked, as while the agent retires."""
    with suppress(AgenthomeError), disk_errors():
        if agent.host is None:
            return check.of_agent(agent)
        if tip := agent.site.tip():
            main = agent.context.main_tip()
            has_rules = load_from_main.for_agent(agent, main).has_rules
            return LeaseCheck(agent.name, main, has_rules, check.of_commit(agent, tip))
    return None
