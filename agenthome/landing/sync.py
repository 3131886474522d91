"""`sync`: bring an agent's branch up to date with main. If that fails, nothing changes."""

from agenthome.agents.workspace import health, setup
from agenthome.errors import AgenthomeError, collecting, combined, short_list
from agenthome.landing import branch_update, delivery, reopen
from agenthome.landing.commits import signature
from agenthome.project import permissions, strategy
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.permissions import Permission
from agenthome.project.reachable_teams import Teams
from agenthome.project.store import events
from agenthome.project.store.events import EventKind
from agenthome.results.landing import Merged


def sync_all(teams: Teams) -> list[Merged]:
    synced, errors = [], dict[Agent, AgenthomeError]()
    for context in teams.with_repos:
        permissions.require(context, Permission.SYNC)
        context.main_tip()  # Raises if there is no repo, even when there are no agents either.
        for agent in context.agents_in_scope():
            with collecting(errors, agent):
                if health.is_only_visiting(health.require_healthy(agent)):
                    agent.note("left out: it is on a detached HEAD")
                else:
                    synced.append(sync(context, agent.name))
    if errors:
        failed = [(agent.name, error) for agent, error in errors.items()]
        failure = combined(failed, "sync", "failed", synced=synced)
        if synced:
            failure.advice += f" These are up to date: {short_list((m.agent for m in synced), 20)}."
        raise failure
    return synced


def sync(context: Context, name: str) -> Merged:
    setup.require_trust(context)
    with health.locked(context, name, Permission.SYNC, "syncing") as agent:
        reopen.bring_back(agent)
        merged = catch_up(agent)
        # Also when nothing was merged, since an earlier sync may have stopped before this.
        branch_update.update_dependencies(agent)
        return merged


def catch_up(agent: Agent) -> Merged:
    """Bring in the branch that the agent lands on, in the project's strategy."""
    main, name = agent.target_tip(), agent.target_name
    may_rebase = strategy.of(agent.context) == "rebase"
    if not may_rebase:
        signature.require_if_set(agent.context, main, name, into=agent.site.tip())
    merged = branch_update.bring_in(agent, main, name, may_rebase=may_rebase)
    if merged.before != merged.after:
        delivery.note_sync(agent, main)
        events.append_for(agent, EventKind.SYNCED, f"with {name} at {main[:10]}")
    return merged
