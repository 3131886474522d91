"""An agent's host as a site. What is known without a call is what the host last said."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from agenthome.errors import RefusedError
from agenthome.git import refs
from agenthome.hosts import lookup, mirror, scrub_hosts
from agenthome.hosts.kinds.machine import NotRunningError
from agenthome.hosts.lifecycle import add, archives, refresh, retire
from agenthome.hosts.link import call, channel, git_link
from agenthome.project.agent import Agent
from agenthome.project.site import SHARED, Session
from agenthome.project.store import events
from agenthome.project.store.journal import Plan
from agenthome.project.task import TaskSpec
from agenthome.results.agents import AgentSummary
from agenthome.results.blueprints import Profile
from agenthome.sessions import saved_output, window

R = TypeVar("R")


class RemoteSite:
    def __init__(self, agent: Agent) -> None:
        self._agent = agent

    def call(self, function: Callable[..., R], /, *args: Any, **kwargs: Any) -> R:
        scrub_hosts.finish_postponed(self._agent)
        return call.run(self._agent, function, *args, **kwargs)

    def look(self, function: Callable[..., R], /, *args: Any) -> R | None:
        """Also None while the workspace is being made or removed."""
        agent = self._agent
        can_ask = events.is_writable(agent.context)  # A sandbox reaches no host.
        if can_ask and not (agent.operation or mirror.load(agent).is_down):
            with suppress(NotRunningError):
                return call.Call(agent, wakes=False).run(function, *args)
        return None

    def update(self) -> None:
        if not mirror.load(self._agent).is_down:
            call.touch(self._agent)

    def share(self, label: str, commit: str) -> None:
        refs.move(self._agent.repo, f"{SHARED}{self._agent.id}/{label}", commit, None, "agenthome")

    def session(self) -> Session:
        return mirror.load(self._agent).session

    def tip(self) -> str | None:
        agent = self._agent
        return git_link.last_fetched(agent) or refs.tip(agent.repo, agent.checkout.branch)

    def work_digest(self, spec: TaskSpec) -> str | None:
        there = mirror.load(self._agent).workspace
        return there.work_digest if there else None

    def address(self) -> tuple[Path | None, int | None]:
        there = mirror.load(self._agent).workspace
        return (Path(there.worktree), there.port) if there else (None, None)

    def check(self, *, start: bool = False, reach: bool = False) -> None:
        """The host itself looks for the runtime, when the agent starts."""
        add.check_suitable(self._agent)
        if reach:
            add.check_link(self._agent)

    def plan(self, profile: Profile | None) -> Plan:
        return add.plan(self._agent, profile)

    def refresh(self, *, force: bool, dry_run: bool) -> AgentSummary:
        return refresh.refresh(self._agent, force=force, dry_run=dry_run)

    def stop(self) -> tuple[str, ...]:
        """The last calls bring its commits and its output here, so that they can still be read."""
        agent, machine, steps = self._agent, lookup.machine_of(self._agent), []
        state = machine.condition(channel.TIMEOUTS.to_connect).state
        if state == "running" and (machine.is_shared or mirror.load(agent).workspace):
            try:
                steps += ["stop the agent"] if call.run(agent, window.stop) else []
                saved_output.save(agent, call.run(agent, window.output))
            except RefusedError as error:
                if machine.is_shared:  # Otherwise, stopping the machine stops the agent too.
                    raise
                agent.warn(error.message)
        if not machine.is_shared and state in ("running", "starting"):
            machine.stop()
            steps += [f"stop its {machine.noun}"]
        if not machine.is_shared and state != "missing":
            mirror.change(agent, is_down=True, problem=None)
        return tuple(steps)

    def retire(self, *, force: bool, dry_run: bool) -> AgentSummary:
        return (retire.preview if dry_run else retire.retire)(self._agent, force)

    def fetch_archives(self) -> None:
        archives.bring_home(self._agent)
