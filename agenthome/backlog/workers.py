"""What the backlog's commands and the run both do with an attempt's agent."""

from dataclasses import replace
from typing import Any

from agenthome.backlog import storage
from agenthome.backlog.entry import Attempt, Entry, Stage
from agenthome.git import merged_work
from agenthome.lifecycle import retire as retirement
from agenthome.runtimes.usage import Usage
from agenthome.sessions import conversation, window
from agenthome.state import task_store
from agenthome.state.context import Context
from agenthome.state.reachable_teams import Teams
from agenthome.state.task_store import TaskState
from agenthome.tasks import reports


def usage(context: Context, attempt: Attempt) -> Usage | None:
    agent = None if attempt.retired else context.find_agent(attempt.agent)
    return (conversation.load(agent).used_in_all if agent else None) or attempt.used


def has_landed(context: Context, attempt: Attempt) -> bool:
    """A `land`, a `pull` or a run that was killed may not have told the backlog."""
    task = task_store.load(context, attempt.task) if attempt.task and not attempt.reviews else None
    if task is None or task.status == TaskState.LANDED:
        return task is not None
    is_verified = attempt.stage is Stage.VERIFIED
    report = reports.latest(context, attempt.agent, task.id) if is_verified else None
    commit = report.end if report else None
    return commit is not None and merged_work.is_merged(context.repo, commit, context.main_tip())


def landed_attempt(context: Context, entry: Entry) -> Attempt | None:
    return next((attempt for attempt in entry.attempts if has_landed(context, attempt)), None)


def remove(context: Context, name: str) -> None:
    """Retire an agent, if it exists. That saves all of its work."""
    if context.has_agent(name):
        retirement.retire(Teams(context.place, context.emit), [name], force=True, dry_run=False)


def retire(context: Context, entry: Entry, attempt: Attempt) -> None:
    def set_fields(**fields: Any) -> None:
        def change(latest: Entry) -> Entry:
            return latest.with_attempt(replace(latest.attempt_by(attempt.agent), **fields))

        storage.update(context, entry.id, change)

    if agent := context.find_agent(attempt.agent):
        if not (agent.host and agent.operation):  # Its host may not have it.
            window.stop(agent)
        set_fields(used=usage(context, attempt))  # Once it has retired, this cannot be read.
        remove(context, attempt.agent)
    set_fields(retired=True)
