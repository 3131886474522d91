"""What the backlog's commands and the run both do with an attempt's agent."""

from dataclasses import replace
from typing import Any

from agenthome.backlog import storage
from agenthome.backlog.entry import Attempt, Entry
from agenthome.lifecycle import retire as retirement
from agenthome.runtimes.usage import Usage
from agenthome.sessions import conversation, window
from agenthome.state import agents
from agenthome.state.context import Context
from agenthome.state.reachable_teams import Teams


def usage(context: Context, attempt: Attempt) -> Usage | None:
    record = None if attempt.retired else agents.find(context.store, attempt.agent)
    return (conversation.load(context, record).used_in_all if record else None) or attempt.used


def remove(context: Context, name: str) -> None:
    """Retire an agent, if it exists. That saves all of its work."""
    if agents.exists(context.store, name):
        retirement.retire(Teams(context.place, context.emit), [name], force=True, dry_run=False)


def retire(context: Context, entry: Entry, attempt: Attempt) -> None:
    def set_fields(**fields: Any) -> None:
        storage.update(
            context,
            entry.id,
            lambda e: e.with_attempt(replace(e.attempt_by(attempt.agent), **fields)),
        )

    if record := agents.find(context.store, attempt.agent):
        window.stop(context, record)
        set_fields(used=usage(context, attempt))  # Once it has retired, this cannot be read.
        remove(context, attempt.agent)
    set_fields(retired=True)
