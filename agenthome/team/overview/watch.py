"""Each part of the overview has a thread of its own, and so has each host. None waits for another.

Nothing here takes a lock, except to store what a host has said.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from agenthome.backlog import listing
from agenthome.backlog.run import run_state
from agenthome.errors import AgenthomeError, disk_errors
from agenthome.hosts import polling
from agenthome.hosts.link.protocol import Snapshot
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.site import SECONDS_BETWEEN_POLLS
from agenthome.project.store import event_reader, events
from agenthome.results.overview import Overview
from agenthome.team.overview import forecast
from agenthome.team.overview.freshness import Pace, stamp
from agenthome.team.overview.roster import Roster
from agenthome.util import parallel

MAX_EVENTS = 500
_SECONDS_BETWEEN_LOOKS = 0.5


def watch(contexts: Sequence[Context], stop: threading.Event) -> Iterator[Overview]:
    changed, ended, last = threading.Event(), threading.Event(), None
    watchers = [_Watcher(context, changed, ended) for context in contexts]
    try:
        for watcher in watchers:
            watcher.start()
        while not stop.is_set():
            if changed.wait(_SECONDS_BETWEEN_LOOKS) or last is None:
                changed.clear()
                now = _merged([watcher.overview() for watcher in watchers])
                if now != last:
                    last = now
                    yield now
    finally:
        ended.set()


def _merged(teams: list[Overview]) -> Overview:
    """A folder outside any repo can have the agents of several."""
    return Overview(
        tuple(sorted((a for team in teams for a in team.agents), key=lambda a: a.name.lower())),
        tuple(task for team in teams for task in team.tasks),
        tuple(sorted((e for team in teams for e in team.events), key=lambda e: e.time)),
        tuple(lease for team in teams for lease in team.leases),
        tuple(conflict for team in teams for conflict in team.conflicts),
        next((team.run for team in teams if team.run != "none"), "none"),
        tuple(dict.fromkeys(problem for team in teams for problem in team.problems)),
    )


class _Watcher:
    def __init__(self, context: Context, changed: threading.Event, ended: threading.Event) -> None:
        self._context, self._changed, self._ended = context, changed, ended
        self._parts: dict[str, Any] = {}
        self._problems: dict[object, str] = {}
        self._crash: Exception | None = None
        self._roster = Roster(context)
        self._leases, self._conflicts = forecast.Leases(), forecast.Conflicts()
        self._log = event_reader.Follower(context, last=MAX_EVENTS)
        self._named: set[str] = set()
        self._tasks_seen: object = None
        self._tasks_pace = Pace(0.25)
        self._snapshots: dict[str, Snapshot] = {}
        self._polls: dict[object, threading.Thread] = {}

    def overview(self) -> Overview:
        if self._crash:
            raise self._crash
        return Overview(**self._parts, problems=tuple(self._problems.copy().values()))

    def start(self) -> None:
        self._attempt(self._look_at_agents)  # So that the first overview has them.
        for look in (self._look_at_agents, self._look_at_tasks, self._look_ahead):
            parallel.in_thread(self._repeat, look)

    def _repeat(self, look: Callable[[], None]) -> None:
        while True:
            self._attempt(look)
            if self._ended.wait(_SECONDS_BETWEEN_LOOKS):
                return

    def _attempt(self, look: Callable[[], None]) -> None:
        before = self._problems.get(look)
        try:
            with disk_errors():
                look()
            self._problems.pop(look, None)
        except AgenthomeError as error:
            self._problems[look] = self._context.masked(error.with_hint)
        except Exception as error:  # A thread that died unseen would leave its part frozen.
            self._crash = error
        if self._crash or self._problems.get(look) != before:
            self._changed.set()

    def _publish(self, **parts: object) -> None:
        if any(self._parts.get(name) != value for name, value in parts.items()):
            self._parts.update(parts)
            self._changed.set()

    def _look_at_agents(self) -> None:
        self._attempt(self._look_at_events)
        named, self._named = self._named, set()
        self._publish(run=run_state.of(self._context))
        self._publish(agents=self._roster.refresh(named, self._snapshots))
        self._ask_hosts()

    def _look_at_events(self) -> None:
        while new := self._log.read():
            self._named |= {event.agent for event in new if event.agent}
            self._publish(events=(*self._parts.get("events", ()), *new)[-MAX_EVENTS:])

    def _look_at_tasks(self) -> None:
        states = [(i.summary.task, i.summary.activity) for i in self._roster.inspected.values()]
        now = (stamp([self._context.store / "tasks", events.log_file(self._context)]), states)
        if now != self._tasks_seen and self._tasks_pace.is_due:
            with self._tasks_pace.turn():
                self._publish(tasks=tuple(listing.as_stored(self._roster.context)))
            self._tasks_seen = now

    def _look_ahead(self) -> None:
        context, team = self._roster.context, self._roster.inspected.values()
        self._publish(leases=self._leases.refresh(context, team))
        self._publish(conflicts=self._conflicts.refresh(context, team))

    def _ask_hosts(self) -> None:
        context, team = self._roster.context, self._roster.inspected.values()
        groups = polling.groups(known.agent.within(context) for known in team if known.agent.host)
        self._polls = {key: asking for key, asking in self._polls.items() if asking.is_alive()}
        for key in groups.keys() - self._polls.keys():
            self._polls[key] = parallel.in_thread(self._poll, groups[key])

    def _poll(self, group: list[Agent]) -> None:
        found = polling.ask(group, for_listing=True)
        for agent in group:
            if agent.id not in found:
                self._snapshots.pop(agent.id, None)
        self._snapshots.update(found)
        self._ended.wait(SECONDS_BETWEEN_POLLS)
