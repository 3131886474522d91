"""The agents, as `team list` has them. Only those that may have changed are inspected again."""

from collections.abc import Iterable, Mapping

from agenthome.errors import AgenthomeError
from agenthome.hosts.link.protocol import Snapshot
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.results.agents import AgentSummary
from agenthome.team import listing
from agenthome.team.overview import stamps
from agenthome.team.overview.pace import Pace
from agenthome.team.overview.stamps import Sources, Stamp
from agenthome.util.value import Value


class Seen(Value):
    agent: Agent
    summary: AgentSummary
    sources: Sources
    stamp: Stamp
    snapshot: Snapshot | None


class Roster:
    def __init__(self, context: Context) -> None:
        self.context = context
        """As new as the last inspection, so it has the current settings."""
        self._records: list[Agent] = []
        self._unreadable: list[AgentSummary] = []
        self._records_stamp: Stamp = ()
        self._main_stamp: Stamp = ()
        # An edit below a worktree's top folder changes no stamp. It takes `git status` to see it.
        self._working_sweep, self._full_sweep = Pace(0.05, at_least=1), Pace(0.003, at_least=5)
        self.seen: dict[str, Seen] = {}
        """By agent id. Other threads read this, so it is replaced and never changed."""

    def refresh(
        self, named: Iterable[str], snapshots: Mapping[str, Snapshot]
    ) -> tuple[AgentSummary, ...]:
        """`named` are the agents that new events were about."""
        self._read_records()
        main_stamp = self._stamp_main()
        if main_stamp != self._main_stamp or self._full_sweep.is_due:
            with self._full_sweep.turn():
                self._inspect(self._records, snapshots)
            self._main_stamp = main_stamp
        names = set(named)
        changed = [r for r in self._records if r.name in names or self._has_changed(r, snapshots)]
        self._inspect(changed, snapshots)
        if self._working_sweep.is_due:
            working = (s.agent for s in self.seen.values() if s.summary.activity == "working")
            with self._working_sweep.turn():
                self._inspect([agent for agent in working if not agent.host], snapshots)
        return (*(seen.summary for seen in self.seen.values()), *self._unreadable)

    def _stamp_main(self) -> Stamp:
        try:
            return stamps.main(self.context).stamp()
        except AgenthomeError:
            self.context = self.context.reread()  # It has kept the broken settings.
            raise

    def _read_records(self) -> None:
        stamp = stamps.roster(self.context, (agent.name for agent in self._unreadable)).stamp()
        if stamp != self._records_stamp:
            agents, errors = self.context.scan_agents()
            self._records = [r for r in agents if self.context.is_in_scope(r.home)]
            self._unreadable = listing.unreadable(errors)
            self._records_stamp = stamp
            self.seen = {r.id: self.seen[r.id] for r in self._records if r.id in self.seen}

    def _has_changed(self, agent: Agent, snapshots: Mapping[str, Snapshot]) -> bool:
        seen = self.seen.get(agent.id)
        now = (agent, seen and seen.sources.stamp(), snapshots.get(agent.id))
        return seen is None or now != (seen.agent, seen.stamp, seen.snapshot)

    def _inspect(self, agents: list[Agent], snapshots: Mapping[str, Snapshot]) -> None:
        if not agents:
            return
        self.context = context = self.context.reread()
        agents = [agent.within(context) for agent in agents]
        # The stamps come first, so that a change during the inspection shows at the next look.
        sources = {agent.id: stamps.agent(agent) for agent in agents}
        stamped = {agent_id: paths.stamp() for agent_id, paths in sources.items()}
        found = {summary.name: summary for summary in listing.listed(context, agents, snapshots)}
        self.seen = self.seen | {
            r.id: Seen(r, found[r.name], sources[r.id], stamped[r.id], snapshots.get(r.id))
            for r in agents
            if r.name in found
        }
