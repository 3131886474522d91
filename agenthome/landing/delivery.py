"""The work that an agent delivers to land. It is read once, so every gate checks the same work."""

from dataclasses import dataclass

from agenthome.errors import RefusedError, short_list
from agenthome.git import refs
from agenthome.git.status import Status, paused_operation
from agenthome.hosts.dispatch import on_host
from agenthome.state.agents import Record
from agenthome.state.checkout import Checkout
from agenthome.state.context import Context
from agenthome.state.task_store import Assignment
from agenthome.tasks import findings, task_state
from agenthome.workspace import health, worktree


@dataclass(frozen=True)
class Delivery:
    agent: Record
    checkout: Checkout
    assignment: Assignment | None
    """The agent's task and its done signal. None if it has no task, or the task is closed."""
    commit: str
    """The commit that lands, even if the agent commits more in the meantime."""
    status: Status
    """The worktree's status when it was at that commit."""


def read_delivery(context: Context, record: Record) -> Delivery:
    """Refuses unless the worktree is on the agent's branch, with everything committed."""
    checkout = context.checkout(record)
    assignment, status = _read(context, record)
    commit = refs.resolve(context.repo, str(status.head)) if record.host else status.head
    if commit is None or commit != status.head:
        message = f"{record.name} has just moved its branch, so its commit could not be fetched"
        raise RefusedError("branch_moved", message, "Run this again.")
    return Delivery(record, checkout, assignment, commit, status)


@on_host
def _read(context: Context, record: Record) -> tuple[Assignment | None, Status]:
    checkout = context.checkout(health.require_healthy(context, record))
    worktree.require_git_acts_here(context, health.require_on_own_branch(context, record))
    if paused := paused_operation(checkout.git_dir):
        message = f"a {paused} is paused in {record.name}'s worktree"
        raise RefusedError("paused_operation", message, f"Ask {record.name} to finish or abort it.")
    assignment = task_state.unclosed_assignment(context, record)
    status = findings.status_for_verifying(context, record, assignment.task if assignment else None)
    assert status is not None
    if status.uncommitted or status.head is None:
        message = (
            f"{record.name} has uncommitted changes in {short_list(sorted(status.uncommitted))}"
        )
        raise RefusedError("uncommitted", message, f"Ask {record.name} to commit or remove them.")
    return assignment, status
