"""What an agent hands over to be landed. It is read once, and every gate judges the same one."""

from dataclasses import dataclass

from agenthome.errors import RefusedError, some
from agenthome.git.status import Status, paused_operation
from agenthome.state.agents import Checkout, Record
from agenthome.state.context import Context
from agenthome.state.task_store import Assignment
from agenthome.tasks import findings, task_state
from agenthome.workspace import health, worktree


@dataclass(frozen=True)
class Delivery:
    agent: Record
    checkout: Checkout
    assignment: Assignment | None
    """Its task and signal, unless there is none or it is closed."""
    commit: str
    """The agent may go on working, but this is what lands."""
    status: Status
    """Its worktree when it was at that commit."""


def read_delivery(context: Context, record: Record) -> Delivery:
    """Refuses unless the worktree is on the agent's branch, with everything committed."""
    checkout = context.checkout(record)
    worktree.require_git_acts_here(context, health.require_branch(context, record))
    if paused := paused_operation(checkout.git_dir):
        message = f"a {paused} is paused in {record.name}'s worktree"
        raise RefusedError("paused_operation", message, f"Ask {record.name} to finish or abort it.")
    assignment = task_state.unclosed(context, record)
    status = findings.status_for_verifying(context, record, assignment.task if assignment else None)
    assert status is not None
    if status.uncommitted or status.head is None:
        message = f"{record.name} has uncommitted changes in {some(sorted(status.uncommitted))}"
        raise RefusedError("uncommitted", message, f"Ask {record.name} to commit or remove them.")
    return Delivery(record, checkout, assignment, status.head, status)
