"""The work that an agent delivers to land. It is read once, so every gate checks the same work."""

from agenthome.agents.workspace import health, worktree
from agenthome.errors import RefusedError, short_list
from agenthome.git import refs
from agenthome.git.status import Status, paused_operation
from agenthome.project.agent import Agent, Checkout
from agenthome.project.site import at_site
from agenthome.project.store import task_store
from agenthome.project.store.task_store import Assignment
from agenthome.tasks import findings, observe
from agenthome.util.value import Value


class Delivery(Value):
    agent: Agent
    checkout: Checkout
    assignment: Assignment | None
    """The agent's task and its done signal. None if it has no task, or the task is closed."""
    commit: str
    """The commit that lands, even if the agent commits more in the meantime."""
    status: Status
    """The worktree's status when it was at that commit."""


def read_delivery(agent: Agent) -> Delivery:
    """Refuses unless the worktree is on the agent's branch, with everything committed."""
    checkout = agent.checkout
    status, evidence = _read(agent)
    assignment = task_store.open_assignment(agent)
    assignment = observe.with_evidence(assignment, evidence) if assignment else None
    commit = status.head if agent.has_worktree_here else refs.resolve(agent.repo, str(status.head))
    if commit is None or commit != status.head:
        message = f"{agent.name} has just moved its branch, so its commit could not be fetched"
        raise RefusedError("branch_moved", message, "Run this again.")
    return Delivery(agent, checkout, assignment, commit, status)


@at_site
def _read(agent: Agent) -> tuple[Status, str | None]:
    checkout = health.require_healthy(agent).checkout
    worktree.require_git_acts_here(health.require_on_own_branch(agent))
    if paused := paused_operation(checkout.git_dir):
        message = f"a {paused} is paused in {agent.name}'s worktree"
        raise RefusedError("paused_operation", message, f"Ask {agent.name} to finish or abort it.")
    assignment = task_store.open_assignment(agent)
    status = findings.status_for_verifying(agent, assignment)
    assert status is not None
    if status.uncommitted or status.head is None:
        message = (
            f"{agent.name} has uncommitted changes in {short_list(sorted(status.uncommitted))}"
        )
        raise RefusedError("uncommitted", message, f"Ask {agent.name} to commit or remove them.")
    return status, observe.evidence(agent, assignment.spec, status) if assignment else None
