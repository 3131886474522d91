"""What the backlog's commands and the run both do with an attempt's agent."""

from collections.abc import Iterable

from agenthome.agents import retire as retirement
from agenthome.agents import retire_local
from agenthome.agents.archive import catalog
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.reachable_teams import Teams
from agenthome.project.store import locks, task_store
from agenthome.project.task import Attempt, Task, Usage
from agenthome.sessions import conversation, window


def usage(context: Context, attempt: Attempt) -> Usage:
    used = None if attempt.retired else conversation.of_attempt(context, attempt).used_in_all
    return used or attempt.used or Usage()


def total(context: Context, tasks: Iterable[Task]) -> Usage:
    """The cost is None if no runtime has reported any."""
    by_agent = {(a.agent, a.agent_id): a for task in tasks for a in task.attempts}
    used = [usage(context, attempt) for attempt in by_agent.values()]
    costs = [each.cost_usd for each in used if each.cost_usd is not None]
    return Usage(sum(each.tokens for each in used), round(sum(costs), 8) if costs else None)


def remove(context: Context, name: str) -> None:
    """Retire an agent, if it exists. That saves all of its work."""
    if context.has_agent(name):
        teams = Teams(context.place, context.emit, context.sites)
        retirement.retire(teams, [name], force=True, dry_run=False)


def retire(context: Context, task: Task, attempt: Attempt) -> None:
    if agent := task_store.agent_of(context, attempt):
        if not agent.operation:  # Its site may not have it.
            agent.site.call(window.stop)
        remove(context, attempt.agent)
    if attempt.has_ended("failed", "called_off"):
        _delete_branch(context, attempt)
    # The agent's own record of these goes with its archive, at some later `gc`.
    used, denied = usage(context, attempt), conversation.denied(context, attempt)
    task_store.update_attempt(context, task, attempt.agent, retired=True, used=used, denied=denied)


def _delete_branch(context: Context, attempt: Attempt) -> None:
    """Its archive has the commits, and `team restore` makes the branch again."""
    with locks.agent(context, attempt.agent, "deleting the branch of"):
        archive = catalog.latest(context, attempt.agent, "retired")
        is_its_own = archive and archive.record.id == attempt.agent_id and archive.branch_kept
        if archive and is_its_own and not context.has_agent(attempt.agent):
            retire_local.delete_archived_branch(Agent(context, archive.record), archive)
