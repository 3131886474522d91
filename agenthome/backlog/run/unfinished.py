"""Delivering for a worker that has ended its turn without a commit or a signal."""

from agenthome.git import status
from agenthome.landing import paused_merge, uncommitted
from agenthome.project.agent import Agent
from agenthome.project.site import at_site
from agenthome.project.store import locks, task_store
from agenthome.project.store.task_store import Assignment
from agenthome.project.task import Signal
from agenthome.tasks import observe, outputs
from agenthome.util.text import now
from agenthome.util.value import Value

_NOTE = "The worker gave no signal, even when it was reminded. The run gave this one."


class Left(Value):
    """What a worker has left."""

    is_uncommitted: bool
    has_any_work: bool


@at_site
def look(agent: Agent, assignment: Assignment) -> Left:
    found, baseline = observe.worktree_status(agent), assignment.baseline
    is_uncommitted = found is not None and bool(
        found.uncommitted or status.paused_operation(agent.checkout.git_dir)
    )
    has_commits = found is not None and bool(outputs.own_changes(agent, baseline, found.head))
    return Left(is_uncommitted, is_uncommitted or has_commits or has_written(agent, assignment))


@at_site
def has_written(agent: Agent, assignment: Assignment) -> bool:
    """Whether there is a new output or report."""
    baseline = assignment.baseline
    has_output = any(outputs.digest(agent, path) != was for path, was in baseline.outputs.items())
    return has_output or outputs.has_new_report(agent, baseline)


@at_site
def signal_for(agent: Agent, key: str, note: str) -> None:
    task_store.save_signal(agent, Signal(key, now(), None, note or _NOTE))


def commit_for(agent: Agent) -> bool:
    with locks.agent(agent.context, agent.name, "committing for"):
        paused_merge.finish(agent)
    return uncommitted.commit(agent.context, agent.name, None)
