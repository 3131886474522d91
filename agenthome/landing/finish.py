"""Recording that work has reached main.

This must be safe to repeat. If a command is killed after main has moved, the next one finds the
work already there and comes here again.
"""

from agenthome.errors import FailedError, RefusedError
from agenthome.git import refs
from agenthome.hosts.dispatch import on_host
from agenthome.landing.candidate import Candidate
from agenthome.state import events
from agenthome.state.agent import Agent
from agenthome.state.context import Context
from agenthome.state.events import EventKind
from agenthome.tasks import brief, close
from agenthome.util.text import count
from agenthome.workspace import move_checkout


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
        if not agent.host:
            raise
        again = f"run `agenthome land {agent.name}` again when it is back"
        agent.warn(f"it has landed, but its host was not told: {error}; {again}")


@on_host
def follow_main(agent: Agent, delivered: str, main: str) -> None:
    """Move the agent's branch off commits that main has a copy of, unless it has made more."""
    is_on_branch = refs.points_at(agent.worktree, "HEAD") == agent.record.branch
    if is_on_branch and refs.resolve(agent.worktree, "HEAD") == delivered:
        try:
            move_checkout.reset_branch(agent, delivered, main)
        except (FailedError, RefusedError) as error:
            agent.warn(f"its branch stays on the old commits: {error}")
