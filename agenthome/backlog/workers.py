"""What the backlog's commands and the run both do with an attempt's agent."""

from collections.abc import Iterable

from agenthome.agents import retire as retirement
from agenthome.project.context import Context
from agenthome.project.reachable_teams import Teams
from agenthome.project.store import task_store
from agenthome.project.task import Attempt, Task, Usage
from agenthome.sessions import conversation, window


def usage(context: Context, attempt: Attempt) -> Usage:
    agent = None if attempt.retired else task_store.agent_of(context, attempt)
    return (conversation.load(agent).used_in_all if agent else None) or attempt.used or Usage()


def cost(context: Context, tasks: Iterable[Task]) -> float | None:
    """None if no runtime has reported any."""
    costs = (usage(context, attempt).cost_usd for task in tasks for attempt in task.attempts)
    known = [dollars for dollars in costs if dollars is not None]
    return round(sum(known), 8) if known else None


def remove(context: Context, name: str) -> None:
    """Retire an agent, if it exists. That saves all of its work."""
    if context.has_agent(name):
        teams = Teams(context.place, context.emit, context.sites)
        retirement.retire(teams, [name], force=True, dry_run=False)


def retire(context: Context, task: Task, attempt: Attempt) -> None:
    if agent := task_store.agent_of(context, attempt):
        if not agent.operation:  # Its site may not have it.
            agent.site.call(window.stop)
        # Once it has retired, this cannot be read.
        used, denied = usage(context, attempt), conversation.denied(context, attempt)
        task_store.update_attempt(context, task, attempt.agent, used=used, denied=denied)
        remove(context, attempt.agent)
    task_store.update_attempt(context, task, attempt.agent, retired=True)
