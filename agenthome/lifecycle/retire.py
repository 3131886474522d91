"""`team retire`: choose the agents, check all of them, then retire each."""

from collections.abc import Sequence
from functools import partial

from agenthome import lifecycle
from agenthome.lifecycle import retire_checks, retire_local
from agenthome.results.agents import AgentSummary
from agenthome.state import locks
from agenthome.state.context import Context
from agenthome.state.reachable_teams import Teams
from agenthome.util import parallel, trash


def retire(
    teams: Teams, names: Sequence[str] | None, *, merged: bool = False, force: bool, dry_run: bool
) -> list[AgentSummary]:
    """With no names, retire everyone. If any one agent would be refused, none is retired."""
    selected = teams.select(names, partial(_default_names, merged=merged))
    if dry_run:
        return parallel.each(lambda target: _preview(*target, force), selected)
    if len(selected) > 1:
        parallel.each(lambda target: _check(*target, force), selected)
    try:
        return parallel.each(lambda target: _retire(*target, force), selected)
    finally:
        for context in {context for context, _ in selected}:
            trash.empty(context.store)
            for warning in trash.warnings(context.store):
                context.warn(warning)


def _default_names(context: Context, *, merged: bool) -> list[str]:
    """The agents that `--all` or `--merged` selects, except the one that runs the command."""
    agents, unreadable = context.scan_agents()
    others = [r for r in agents if context.is_in_scope(r.home) and not retire_checks.is_caller(r)]
    if not merged:
        return [*(agent.name for agent in others), *unreadable]
    can_retire = parallel.each(retire_checks.is_merged_and_idle, others)
    return [agent.name for agent, ok in zip(others, can_retire, strict=True) if ok]


def _preview(context: Context, name: str, force: bool) -> AgentSummary:
    agent = retire_local.find(context, name, force)
    if agent and agent.host:
        return lifecycle.retire_on_host.preview(agent, force)
    return retire_local.preview(context, name, force=force)


def _check(context: Context, name: str, force: bool) -> None:
    agent = retire_local.find(context, name, force)
    if agent and agent.host:
        lifecycle.retire_on_host.preview(agent, force)
    else:
        retire_local.check(context, name, force)


def _retire(context: Context, name: str, force: bool) -> AgentSummary:
    if not context.has_agent(name):
        return retire_local.already_retired(context, name)
    with locks.agent(context, name, "retiring"):
        agent = retire_local.find(context, name, force)
        if agent and agent.host:
            return lifecycle.retire_on_host.retire(agent, force)
        return retire_local.retire(context, name, force=force)
