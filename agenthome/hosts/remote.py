"""An agent's host as a site. What is known without a call is what the host last said."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from agenthome.errors import RefusedError
from agenthome.git import refs
from agenthome.hosts import branch, lookup, mirror, scrub_hosts
from agenthome.hosts.lifecycle import add, archives, host_steps, restore, retire
from agenthome.hosts.link import call
from agenthome.project import permissions
from agenthome.project.agent import Agent
from agenthome.project.permissions import Action
from agenthome.project.site import SHARED, Session
from agenthome.project.store.journal import Plan
from agenthome.project.task import TaskSpec
from agenthome.results.agents import AgentSummary
from agenthome.results.project import Profile
from agenthome.sessions import saved_output, window

R = TypeVar("R")


class RemoteSite:
    def __init__(self, agent: Agent) -> None:
        self._agent = agent

    def call(self, function: Callable[..., R], /, *args: Any, **kwargs: Any) -> R:
        scrub_hosts.catch_up(self._agent)
        return call.run(self._agent, function, *args, **kwargs)

    def look(self, function: Callable[..., R], /, *args: Any) -> R | None:
        return call.look(self._agent, function, *args)

    def update(self) -> None:
        if not mirror.load(self._agent).is_down:
            call.touch(self._agent)

    def share(self, label: str, commit: str) -> None:
        refs.move(self._agent.repo, f"{SHARED}{self._agent.id}/{label}", commit, None, "agenthome")

    def session(self) -> Session:
        return mirror.load(self._agent).session

    def tip(self) -> str | None:
        agent = self._agent
        return branch.last_fetched(agent) or refs.tip(agent.repo, agent.checkout.branch)

    def evidence(self, spec: TaskSpec) -> str | None:
        there = mirror.load(self._agent).workspace
        return there.evidence if there else None

    def address(self) -> tuple[Path | None, int | None]:
        there = mirror.load(self._agent).workspace
        return (Path(there.worktree), there.port) if there else (None, None)

    def check(self, *, start: bool = False, reach: bool = False) -> None:
        """The host itself looks for the runtime, when the agent starts."""
        permissions.require(self._agent.context, Action.MANAGE_HOSTS)
        host_steps.check_suitable(self._agent)
        if reach:
            host_steps.check_link(self._agent)

    def plan(self, profile: Profile | None) -> Plan:
        steps = add.steps(self._agent, profile) if profile else restore.steps()
        return Plan(steps, lambda error: host_steps.roll_back(self._agent, error))

    def refresh(self, *, force: bool, dry_run: bool) -> AgentSummary:
        return host_steps.refresh(self._agent, force=force, dry_run=dry_run)

    def stop(self) -> tuple[str, ...]:
        """The last calls bring its commits and its output here, so that they can still be read."""
        agent, machine, steps = self._agent, lookup.machine_of(self._agent), []
        state = machine.condition(20).state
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
