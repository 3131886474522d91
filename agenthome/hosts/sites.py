"""Choosing an agent's site, and the usual one: this machine.

Most commands use one or two methods and no host, so each function imports what it needs.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from agenthome.git import refs
from agenthome.project.config.hosts import LOCAL

if TYPE_CHECKING:
    from agenthome.project.agent import Agent
    from agenthome.project.context import Context
    from agenthome.project.site import Session, Site
    from agenthome.project.store.journal import Plan
    from agenthome.project.store.records import Placement
    from agenthome.project.task import TaskSpec
    from agenthome.results.agents import AgentSummary
    from agenthome.results.blueprints import Profile

R = TypeVar("R")


class LocalSite:
    def __init__(self, agent: Agent) -> None:
        self._agent = agent

    def call(self, function: Callable[..., R], /, *args: Any, **kwargs: Any) -> R:
        return function(self._agent, *args, **kwargs)

    look = call

    def update(self) -> None:
        """The agent works in the lead's own repo and store."""

    fetch_archives = update

    def share(self, label: str, commit: str) -> None:
        """It has every commit."""

    def session(self) -> Session:
        from agenthome.sessions import window

        return window.session(self._agent)

    def tip(self) -> str | None:
        return refs.tip(self._agent.repo, self._agent.checkout.branch)

    def work_digest(self, spec: TaskSpec) -> str:
        from agenthome.tasks import observe

        return observe.work_digest(self._agent, spec, observe.worktree_status(self._agent))

    def address(self) -> tuple[Path | None, int | None]:
        agent = self._agent
        return agent.worktree if agent.has_worktree else None, agent.record.port or None

    def check(self, *, start: bool = False, reach: bool = False) -> None:
        if start:
            from agenthome.sessions import launch

            launch.require_programs(self._agent)

    def plan(self, profile: Profile | None) -> Plan:
        if profile:
            from agenthome.agents import add

            return add.plan_here(self._agent, profile)
        from agenthome.agents import restore

        return restore.plan_here(self._agent)

    def refresh(self, *, force: bool, dry_run: bool) -> AgentSummary:
        from agenthome.agents import refresh

        return refresh.refresh_here(self._agent, force=force, dry_run=dry_run)

    def stop(self) -> tuple[str, ...]:
        from agenthome.sessions import window

        return ("stop the agent",) if window.stop(self._agent) else ()

    def retire(self, *, force: bool, dry_run: bool) -> AgentSummary:
        from agenthome.agents import retire_local

        return (retire_local.preview if dry_run else retire_local.retire)(self._agent, force=force)


def of(agent: Agent) -> Site:
    if agent.record.host is None:
        return LocalSite(agent)
    from agenthome.hosts.remote import RemoteSite

    return RemoteSite(agent)


def find(context: Context, name: str | None) -> Placement | None:
    if name in (None, LOCAL):
        return None
    from agenthome.hosts import lookup

    return lookup.find(context, str(name))


def poll(agents: Iterable[Agent], *, wake: bool = False) -> dict[Agent, str]:
    remote = [agent for agent in agents if agent.record.host]
    if not remote:
        return {}
    from agenthome.hosts import polling

    return polling.poll(remote, wake=wake)
