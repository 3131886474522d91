"""What would stop each agent's work from landing: its lease, and conflicts.

An agent on a host is judged by its commits as last fetched, so that no host is asked.
"""

from collections.abc import Iterable
from contextlib import suppress

from agenthome.errors import AgenthomeError, disk_errors
from agenthome.guard.lease import check, rules
from agenthome.landing import conflicts
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.results.landing import Conflict
from agenthome.results.lease import LeaseCheck
from agenthome.team.overview.freshness import Pace, Stamp
from agenthome.team.overview.roster import Inspected
from agenthome.util.value import Value


class _WorkKey(Value):
    """A key that changes with an agent's work."""

    agent_id: str
    stamp: Stamp
    ahead: int | None
    behind: int | None
    changed: int | None


class Leases:
    def __init__(self) -> None:
        self._checked: dict[_WorkKey, LeaseCheck | None] = {}
        self._sweep = _sweep()

    def refresh(self, context: Context, team: Iterable[Inspected]) -> tuple[LeaseCheck, ...]:
        work, known = _with_work(context, team), self._checked
        if self._sweep.is_due:
            with self._sweep.turn():
                known |= {key: _lease(agent) for key, agent in work.items() if key.changed}
        self._checked = {key: known[key] if key in known else _lease(work[key]) for key in work}
        return tuple(filter(None, self._checked.values()))


class Conflicts:
    def __init__(self) -> None:
        self._found: tuple[Conflict, ...] = ()
        self._keys: set[_WorkKey] = set()
        self._sweep, self._pace = _sweep(), Pace(0.25)

    def refresh(self, context: Context, team: Iterable[Inspected]) -> tuple[Conflict, ...]:
        work = _with_work(context, team)
        if self._sweep.is_due or (work.keys() != self._keys and self._pace.is_due):
            self._keys = set(work)
            with self._sweep.turn(), self._pace.turn():
                self._found = conflicts.without_asking_hosts(context, list(work.values()))
        return self._found


def _sweep() -> Pace:
    """Another edit to a changed file, or one in the main checkout, alters no `_WorkKey`."""
    return Pace(0.001, at_least=5)


def _with_work(context: Context, team: Iterable[Inspected]) -> dict[_WorkKey, Agent]:
    """The agents that have changed something."""
    found = {}
    for known in sorted(team, key=lambda known: known.agent.name.lower()):
        summary = known.summary
        if summary.state == "ready" and (summary.ahead or summary.changed):
            key = _WorkKey(
                known.agent.id, known.stamp, summary.ahead, summary.behind, summary.changed
            )
            found[key] = known.agent.within(context)
    return found


def _lease(agent: Agent) -> LeaseCheck | None:
    """None if it cannot be checked, as while the agent retires."""
    with suppress(AgenthomeError), disk_errors():
        if agent.host is None:
            return check.of_agent(agent)
        if tip := agent.site.tip():
            main = agent.context.main_tip()
            has_rules = rules.for_agent(agent, main).has_rules
            return LeaseCheck(agent.name, main, has_rules, check.of_commit(agent, tip))
    return None
