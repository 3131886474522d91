"""`team retire`: choose the agents, check all of them, then retire each."""

from collections.abc import Sequence
from functools import partial

from agenthome.agents import retire_checks, retire_local
from agenthome.project.context import Context
from agenthome.project.reachable_teams import Teams
from agenthome.project.store import locks
from agenthome.results.agents import AgentSummary
from agenthome.util import parallel, trash


def retire(
    teams: Teams, names: Sequence[str] | None, *, merged: bool = False, force: bool, dry_run: bool
) -> list[AgentSummary]:
    """With no names, retire everyone. If any one agent would be refused, none is retired."""
    selected = teams.select(names, partial(_default_names, merged=merged))
    if dry_run or len(selected) > 1:
        previews = parallel.each(lambda target: _preview(*target, force), selected)
        if dry_run:
            return previews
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
    if agent := retire_local.find(context, name, force):
        return agent.site.retire(force=force, dry_run=True)
    return retire_local.already_retired(context, name)


def _retire(context: Context, name: str, force: bool) -> AgentSummary:
    if context.has_agent(name):  # Or a wrong name would leave a lock file.
        with locks.agent(context, name, "retiring"):
            if agent := retire_local.find(context, name, force):
                return agent.site.retire(force=force, dry_run=False)
    return retire_local.already_retired(context, name)
