"""Looking at the agents of open attempts. A run does this often, so it must be cheap."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime

from agenthome.backlog.run.world import AgentReading
from agenthome.git import refs
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store import reviews, submissions, task_store
from agenthome.project.store.submissions import Submission
from agenthome.project.store.task_store import Assignment
from agenthome.project.task import Attempt, Task, Wait

# A headless runtime exits by itself, and only then says what it cost. Any other may never exit.
_SECONDS_TO_EXIT, _SECONDS_TO_EXIT_IF_UNKNOWN = 300, 5


def look(context: Context, task: Task, attempt: Attempt) -> AgentReading:
    agent = task_store.agent_of(context, attempt)
    # The session comes first, or an agent that signals and exits between the reads would seem to
    # have stopped without delivering.
    activity = agent.site.session().activity if agent else "stopped"
    assignment = assignment_of(agent, task)
    submission = _submission(context, attempt)
    if agent is None or assignment is None or _closed_url(attempt, submission):
        return AgentReading(None)
    settled_at, signal = None, assignment.facts.block or assignment.signal
    if signal and not assignment.state.is_workable:
        seconds = _SECONDS_TO_EXIT_IF_UNKNOWN if activity == "unknown" else _SECONDS_TO_EXIT
        with suppress(ValueError):  # The agent wrote that time.
            settled_at = datetime.fromisoformat(signal.time).timestamp() + seconds
    awaits_review = attempt.waits_for is Wait.LANDING and _awaits_review(agent)
    auto = submission.active_auto_merge if submission else None
    return AgentReading(assignment.state, activity != "stopped", settled_at, awaits_review, auto)


def _submission(context: Context, attempt: Attempt) -> Submission | None:
    return submissions.of_attempt(context, attempt) if attempt.waits_for is Wait.MERGE else None


def _awaits_review(agent: Agent) -> bool:
    tip = refs.unchecked_tip(agent.repo, agent.checkout.branch)
    if any(decision.commit == tip for decision in reviews.decisions(agent)):
        return False
    # A task that has landed may have changed the settings.
    return agent.context.reread().settings.land.review or bool(reviews.changed_tests(agent, tip))


def assignment_of(agent: Agent | None, task: Task) -> Assignment | None:
    """None if someone has retired the agent, or has given it another task."""
    assignment = task_store.open_assignment(agent) if agent and not agent.operation else None
    return assignment if assignment and assignment.task.id == task.id else None


def closed_pull_request(context: Context, attempt: Attempt) -> str | None:
    return _closed_url(attempt, _submission(context, attempt))


def _closed_url(attempt: Attempt, submission: Submission | None) -> str | None:
    pull_request = (submission or attempt).pull_request if attempt.waits_for is Wait.MERGE else None
    return pull_request.url if pull_request and pull_request.state == "closed" else None


def agents(
    context: Context, tasks: Iterable[Task], is_wanted: Callable[[Attempt], object]
) -> list[Agent]:
    """The agents of some of the open attempts."""
    wanted = (attempt for task in tasks for attempt in task.open_attempts if is_wanted(attempt))
    return list(filter(None, (task_store.agent_of(context, attempt) for attempt in wanted)))


def change_times(working: list[Agent]) -> list[int]:
    """A signal or an exit replaces a file in one of two folders, and so changes its time."""
    folders = (folder for agent in working for folder in (agent.state_folder, agent.inbox))
    return [folder.stat().st_mtime_ns if folder.is_dir() else 0 for folder in folders]
