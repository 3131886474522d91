"""`team retire`: choose the agents, check all of them, then retire each."""

from collections.abc import Sequence
from functools import partial

from agenthome import lifecycle
from agenthome.lifecycle import retire_checks, retire_local
from agenthome.results.agents import Agent
from agenthome.state import agents, locks
from agenthome.state.context import Context
from agenthome.state.reachable_teams import Teams
from agenthome.util import parallel, trash


def retire(
    teams: Teams, names: Sequence[str] | None, *, merged: bool = False, force: bool, dry_run: bool
) -> list[Agent]:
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
    records, unreadable = agents.scan(context.store)
    others = [
        r
        for r in records
        if context.is_in_scope(r.home) and not retire_checks.is_caller(context, r)
    ]
    if not merged:
        return [*(record.name for record in others), *unreadable]
    can_retire = parallel.each(partial(retire_checks.is_merged_and_idle, context), others)
    return [record.name for record, ok in zip(others, can_retire, strict=True) if ok]


def _preview(context: Context, name: str, force: bool) -> Agent:
    record = retire_local.find(context, name, force)
    if record and record.host:
        return lifecycle.retire_on_host.preview(context, record, force)
    return retire_local.preview(context, name, force=force)


def _check(context: Context, name: str, force: bool) -> None:
    record = retire_local.find(context, name, force)
    if record and record.host:
        lifecycle.retire_on_host.preview(context, record, force)
    else:
        retire_local.check(context, name, force)


def _retire(context: Context, name: str, force: bool) -> Agent:
    if not agents.exists(context.store, name):
        return retire_local.already_retired(context, name)
    with locks.agent(context, name, "retiring"):
        record = retire_local.find(context, name, force)
        if record and record.host:
            return lifecycle.retire_on_host.retire(context, record, force)
        return retire_local.retire(context, name, force=force)
