"""The agents, as `status` has them. Only those that may have changed are inspected again."""

from collections.abc import Callable, Collection, Mapping
from functools import partial

from agenthome.errors import AgenthomeError
from agenthome.hosts.link.protocol import Snapshot
from agenthome.project.agent import Agent
from agenthome.project.config import settings
from agenthome.project.context import Context
from agenthome.results.agents import AgentSummary
from agenthome.sessions import window
from agenthome.team import listing
from agenthome.team.overview.freshness import Pace, Stamp, stamp
from agenthome.util.value import Value

_PACKED_REFS = ("packed-refs", "reftable")


class Inspected(Value):
    agent: Agent
    summary: AgentSummary
    snapshot: Snapshot | None
    stamp: Stamp
    stamp_again: Callable[[], Stamp]


class Roster:
    def __init__(self, context: Context) -> None:
        self.context = context
        """As new as the last inspection, so it has the current settings."""
        self.inspected: dict[str, Inspected] = {}
        """By agent id. Other threads read this, so it is replaced and never changed."""
        self._agents: list[Agent] = []
        self._unreadable: list[AgentSummary] = []
        self._records_stamp: Stamp = ()
        self._main_stamp: Stamp = ()
        # An edit below a worktree's top folder changes no stamp. It takes `git status` to see it.
        self._working_sweep, self._full_sweep = Pace(0.05, at_least=1), Pace(0.003, at_least=5)

    def refresh(
        self, named: Collection[str], snapshots: Mapping[str, Snapshot]
    ) -> tuple[AgentSummary, ...]:
        """`named` are the agents that new events were about."""
        self._read_records()
        main_stamp = self._stamp_main()
        if main_stamp != self._main_stamp or self._full_sweep.is_due:
            with self._full_sweep.turn():
                self._inspect(self._agents, snapshots)
            self._main_stamp = main_stamp
        changed = [a for a in self._agents if a.name in named or self._has_changed(a, snapshots)]
        self._inspect(changed, snapshots)
        if self._working_sweep.is_due:
            working = (i.agent for i in self.inspected.values() if i.summary.activity == "working")
            with self._working_sweep.turn():
                self._inspect([agent for agent in working if not agent.host], snapshots)
        return (*(known.summary for known in self.inspected.values()), *self._unreadable)

    def _stamp_main(self) -> Stamp:
        """Of what every agent's distance, lease and conflicts depend on."""
        context = self.context
        try:
            refs = []
            if context.has_repo:
                targets = {context.main_branch, *(agent.target_branch for agent in self._agents)}
                refs = [*(f"refs/heads/{branch}" for branch in sorted(targets)), *_PACKED_REFS]
            return stamp([context.root / settings.FILE, *(context.common / name for name in refs)])
        except AgenthomeError:
            self.context = context.reread()  # It has kept the broken settings.
            raise

    def _read_records(self) -> None:
        folder = self.context.store / "agents"
        # An editor may fix a damaged record in place.
        now = stamp([folder, *(folder / f"{agent.name}.json" for agent in self._unreadable)])
        if now != self._records_stamp:
            self._agents, self._unreadable = listing.scan(self.context)
            self._records_stamp = now
            ids = {agent.id for agent in self._agents}
            self.inspected = {key: known for key, known in self.inspected.items() if key in ids}

    def _has_changed(self, agent: Agent, snapshots: Mapping[str, Snapshot]) -> bool:
        known = self.inspected.get(agent.id)
        if known is None or (known.agent, known.snapshot) != (agent, snapshots.get(agent.id)):
            return True
        return known.stamp_again() != known.stamp

    def _inspect(self, agents: list[Agent], snapshots: Mapping[str, Snapshot]) -> None:
        if not agents:
            return
        self.context = context = self.context.reread()
        agents = [agent.within(context) for agent in agents]
        stampers = [_stamper(agent) for agent in agents]
        # The stamps come first, so that a change during the inspection shows at the next look.
        stamps = [take_stamp() for take_stamp in stampers]
        found = {summary.name: summary for summary in listing.listed(context, agents, snapshots)}
        self.inspected = self.inspected | {
            agent.id: Inspected(agent, found[agent.name], snapshots.get(agent.id), taken, stamper)
            for agent, taken, stamper in zip(agents, stamps, stampers, strict=True)
            if agent.name in found
        }


def _stamper(agent: Agent) -> Callable[[], Stamp]:
    paths = [agent.state_folder, agent.inbox, agent.state_folder / "messages"]
    paths += [agent.home, agent.worktree]
    if agent.has_worktree:
        paths += [
            agent.checkout.git_dir,
            agent.context.common / "refs/heads" / agent.checkout.branch,
        ]
    status = window.session(agent)
    processes = [] if status.activity == "stopped" else [status.supervisor, status.runtime]
    return partial(stamp, list(map(str, paths)), [process.pid for process in processes if process])
