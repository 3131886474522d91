"""What the backlog's commands and the run both do with an attempt's agent."""

from agenthome.agents import retire as retirement
from agenthome.git import merged_work
from agenthome.project.context import Context
from agenthome.project.reachable_teams import Teams
from agenthome.project.store import task_store
from agenthome.project.task import Attempt, Task, Usage, Wait
from agenthome.sessions import conversation, window
from agenthome.tasks import close


def usage(context: Context, attempt: Attempt) -> Usage | None:
    agent = None if attempt.retired else context.find_agent(attempt.agent)
    return (conversation.load(agent).used_in_all if agent else None) or attempt.used


def record_if_on_main(context: Context, task: Task) -> bool:
    """Verified work may have been merged by hand, or by a land that was then killed."""
    attempt = task.waiting_for(Wait.LANDING)
    commit = attempt.verdict.commit if attempt and attempt.verdict else None
    if not (attempt and commit and merged_work.is_merged(context.repo, commit, context.main_tip())):
        return False
    summary = f"{context.main_branch} already had the work"
    close.mark_landed(context, task, attempt.agent, context.main_tip(), summary)
    return True


def remove(context: Context, name: str) -> None:
    """Retire an agent, if it exists. That saves all of its work."""
    if context.has_agent(name):
        retirement.retire(
            Teams(context.place, context.emit, context.sites), [name], force=True, dry_run=False
        )


def retire(context: Context, task: Task, attempt: Attempt) -> None:
    def note(**fields: object) -> None:
        task_store.update(context, task.id, lambda now: now.with_attempt(attempt.agent, **fields))

    if agent := context.find_agent(attempt.agent):
        if not agent.operation:  # Its site may not have it.
            agent.site.call(window.stop)
        note(used=usage(context, attempt))  # Once it has retired, this cannot be read.
        remove(context, attempt.agent)
    note(retired=True)
