"""The agents, as `team list` has them. Only those that may have changed are inspected again."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from agenthome.errors import AgenthomeError
from agenthome.hosts.protocol import Snapshot
from agenthome.lifecycle import list_agents
from agenthome.overview import stamps
from agenthome.overview.pace import Pace
from agenthome.overview.stamps import Sources, Stamp
from agenthome.results.agents import Agent
from agenthome.state import agents
from agenthome.state.agents import Record
from agenthome.state.context import Context


@dataclass(frozen=True)
class Seen:
    record: Record
    agent: Agent
    sources: Sources
    stamp: Stamp
    snapshot: Snapshot | None


class Roster:
    def __init__(self, context: Context) -> None:
        self.context = context
        """As new as the last inspection, so it has the current settings."""
        self._records: list[Record] = []
        self._unreadable: list[Agent] = []
        self._records_stamp: Stamp = ()
        self._main_stamp: Stamp = ()
        # An edit below a worktree's top folder changes no stamp. It takes `git status` to see it.
        self._working_sweep, self._full_sweep = Pace(0.05, at_least=1), Pace(0.003, at_least=5)
        self.seen: dict[str, Seen] = {}
        """By agent id. Other threads read this, so it is replaced and never changed."""

    def refresh(self, named: Iterable[str], snapshots: Mapping[str, Snapshot]) -> tuple[Agent, ...]:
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
            working = (s.record for s in self.seen.values() if s.agent.activity == "working")
            with self._working_sweep.turn():
                self._inspect([record for record in working if not record.host], snapshots)
        return (*(seen.agent for seen in self.seen.values()), *self._unreadable)

    def _stamp_main(self) -> Stamp:
        try:
            return stamps.main(self.context).stamp()
        except AgenthomeError:
            self.context = self.context.reread()  # It has kept the broken settings.
            raise

    def _read_records(self) -> None:
        stamp = stamps.roster(self.context, (agent.name for agent in self._unreadable)).stamp()
        if stamp != self._records_stamp:
            records, errors = agents.scan(self.context.store)
            self._records = [r for r in records if self.context.is_in_scope(r.home)]
            self._unreadable = list_agents.unreadable(errors)
            self._records_stamp = stamp
            self.seen = {r.id: self.seen[r.id] for r in self._records if r.id in self.seen}

    def _has_changed(self, record: Record, snapshots: Mapping[str, Snapshot]) -> bool:
        seen = self.seen.get(record.id)
        now = (record, seen and seen.sources.stamp(), snapshots.get(record.id))
        return seen is None or now != (seen.record, seen.stamp, seen.snapshot)

    def _inspect(self, records: list[Record], snapshots: Mapping[str, Snapshot]) -> None:
        if not records:
            return
        self.context = context = self.context.reread()
        # The stamps come first, so that a change during the inspection shows at the next look.
        sources = {record.id: stamps.agent(context, record) for record in records}
        stamped = {agent_id: paths.stamp() for agent_id, paths in sources.items()}
        found = {agent.name: agent for agent in list_agents.listed(context, records, snapshots)}
        self.seen = self.seen | {
            r.id: Seen(r, found[r.name], sources[r.id], stamped[r.id], snapshots.get(r.id))
            for r in records
            if r.name in found
        }
