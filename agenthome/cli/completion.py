"""What Tab offers. It reads only the store, since `Team`'s methods are too slow for a key press."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

import typer

from agenthome.errors import AgenthomeError

if TYPE_CHECKING:
    from agenthome.project.context import Context

Source = Callable[["Context"], Iterable[str]]
Completer = Callable[[typer.Context], list[str]]


def agents(context: "Context") -> Iterable[str]:
    return (agent.name for agent in context.agents_in_scope())


def restorable_agents(context: "Context") -> Iterable[str]:
    from agenthome.agents import summary

    return (archive.record.name for archive in summary.restorable(context))


def retired_agents(context: "Context") -> Iterable[str]:
    from agenthome.agents.archive import catalog

    return (archive.record.name for archive in catalog.readable(context))


def tasks(context: "Context") -> Iterable[str]:
    from agenthome.project.store import task_store

    return (task.id for task in task_store.TaskReader(context).tasks())


def offering(*sources: Source) -> Completer:
    """Typer keeps the words that start with what has been typed."""

    def complete(ctx: typer.Context) -> list[str]:
        from agenthome.project.store.records import NAME

        words: list[str] = []
        for source in sources:
            with suppress(AgenthomeError, OSError):
                words += (word for team in _teams(ctx) for word in source(team))
        lists = (value for value in ctx.params.values() if isinstance(value, list | tuple))
        given = {word for value in lists for word in value}
        # The shell evaluates these words, and an agent may have written to the store.
        return [word for word in dict.fromkeys(words) if NAME.fullmatch(word) and word not in given]

    return complete


def _teams(ctx: typer.Context) -> "list[Context]":
    from agenthome.hosts import sites
    from agenthome.project import locate
    from agenthome.project.reachable_teams import Teams

    start = ctx.find_root().params.get("start") or os.curdir
    return Teams(locate.open_at(start, None), None, sites).all
