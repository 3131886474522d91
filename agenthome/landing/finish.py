"""Recording that work has reached main.

This must be safe to repeat. If a command is killed after main has moved, the next one finds the
work already there and comes here again.
"""

from agenthome.agents.workspace import move_checkout
from agenthome.errors import FailedError, RefusedError
from agenthome.git import refs
from agenthome.landing.candidate import Candidate
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.site import at_site
from agenthome.project.store import events
from agenthome.project.store.events import EventKind
from agenthome.tasks import brief, close
from agenthome.util.text import count


def after_land(context: Context, landed: Candidate) -> None:
    delivery, agent, branch = landed.delivery, landed.delivery.agent, context.main_branch
    summary = f"{branch} is now at {landed.result[:10]}: {count(len(landed.paths), 'path')} changed"
    has_moved = landed.result != landed.main
    if not has_moved:
        summary = f"{branch} already had the work"
    elif delivery.assignment is None:
        events.append_for(agent, EventKind.LANDED, summary)
    agent.announce("close the task")
    if assignment := delivery.assignment:
        for task in close.tasks_in(agent, assignment, delivery.commit, landed.main):
            close.mark_landed(context, task, agent.name, landed.result, summary, is_news=has_moved)
    is_squashed = not refs.is_ancestor(context.repo, delivery.commit, landed.result)
    if landed.paths or is_squashed:
        agent = agent.replace(landed=True).save()
    try:
        brief.follow_task(agent)
        if is_squashed:
            follow_main(agent, delivery.commit, landed.result)
    except FailedError as error:
        again = f"run `agenthome land {agent.name}` again once that is fixed"
        agent.warn(f"it has landed, but its home{agent.on_host} was not updated: {error}; {again}")


@at_site
def follow_main(agent: Agent, delivered: str, main: str) -> None:
    """Move the agent's branch off commits that main has a copy of, unless it has made more."""
    is_on_branch = refs.points_at(agent.worktree, "HEAD") == agent.record.branch
    if is_on_branch and refs.resolve(agent.worktree, "HEAD") == delivered:
        try:
            move_checkout.reset_branch(agent, delivered, main)
        except (FailedError, RefusedError) as error:
            agent.warn(f"its branch stays on the old commits: {error}")
