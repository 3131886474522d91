"""Looking at the agents of open attempts. A run does this often, so it must be cheap."""

import os
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from agenthome.backlog.run.decide import Seen
from agenthome.git import refs
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store import reviews, submissions, task_store
from agenthome.project.store.task_store import Assignment
from agenthome.project.task import Attempt, Task, Wait

# A headless runtime exits by itself, and only then says what it cost. Any other may never exit.
_SECONDS_TO_EXIT, _SECONDS_TO_EXIT_IF_UNKNOWN = 300, 5


def look(context: Context, task: Task, attempt: Attempt) -> Seen:
    agent = context.find_agent(attempt.agent)
    # The status comes first, or an agent that signals and exits between the reads would seem to
    # have stopped without delivering.
    activity = agent.site.session().activity if agent else "stopped"
    assignment = assignment_of(agent, task)
    if agent is None or assignment is None or closed_pull_request(context, attempt):
        return Seen(None)
    settled_at = None
    if (signal := assignment.facts.block or assignment.signal) and not assignment.state.is_workable:
        patience = _SECONDS_TO_EXIT_IF_UNKNOWN if activity == "unknown" else _SECONDS_TO_EXIT
        with suppress(ValueError):  # The agent wrote that time.
            settled_at = datetime.fromisoformat(signal.time).timestamp() + patience
    seen = Seen(assignment.state, activity != "stopped", settled_at)
    if attempt.waits_for is not Wait.LANDING:
        return seen
    tip = refs.unchecked_tip(context.repo, agent.checkout.branch)
    return seen.replace(
        is_reviewed=any(decision.commit == tip for decision in reviews.decisions(agent)),
        changes_tests=bool(reviews.changed_tests(agent, tip)),
    )


def assignment_of(agent: Agent | None, task: Task) -> Assignment | None:
    """None if someone has retired the agent, or has given it another task."""
    assignment = task_store.open_assignment(agent) if agent and not agent.operation else None
    return assignment if assignment and assignment.task.id == task.id else None


def closed_pull_request(context: Context, attempt: Attempt) -> str | None:
    is_submitted = attempt.waits_for is Wait.MERGE
    pull_request = submissions.pull_request_of(context, attempt) if is_submitted else None
    return pull_request.url if pull_request and pull_request.state == "closed" else None


def folders_to_watch(context: Context, attempts: Iterable[Attempt]) -> list[Path]:
    """A signal or an exit replaces a file in one of these."""
    working = (context.find_agent(a.agent) for a in attempts if a.waits_for is Wait.WORK)
    return [
        folder for agent in filter(None, working) for folder in (agent.state_folder, agent.inbox)
    ]


def change_times(folders: list[Path]) -> list[int]:
    return [os.stat(folder).st_mtime_ns if os.path.isdir(folder) else 0 for folder in folders]
