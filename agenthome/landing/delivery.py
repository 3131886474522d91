"""The work that an agent delivers to land. It is read once, so every gate checks the same work."""

from agenthome.agents.workspace import health, move_checkout, worktree
from agenthome.errors import InputError, RefusedError, short_list
from agenthome.git import refs
from agenthome.git.status import Status, paused_operation
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.site import at_site
from agenthome.project.store import task_store
from agenthome.project.store.task_store import Assignment
from agenthome.tasks import findings, observe
from agenthome.util.value import Value


class LandOptions(Value):
    squash: bool = False
    check_only: bool = False
    dry_run: bool = False
    no_check: bool = False
    prove: bool = False

    def __post_init__(self) -> None:
        if self.prove and self.no_check:
            message = "--prove runs the check, so it cannot be used with --no-check"
            raise InputError("usage", message, "Leave out one of them.")

    @property
    def moves_main(self) -> bool:
        return not (self.check_only or self.dry_run)


class Delivery(Value):
    agent: Agent
    assignment: Assignment | None
    """The agent's task and its done signal. None if it has no task, or the task is closed."""
    commit: str
    """The commit that lands, even if the agent commits more in the meantime."""
    status: Status
    """The worktree's status when it was at that commit."""
    options: LandOptions

    @property
    def context(self) -> Context:
        return self.agent.context


def read_delivery(agent: Agent, options: LandOptions | None = None) -> Delivery:
    """Refuses unless the worktree is on the agent's branch, with everything committed."""
    status, digest = _read(agent)
    assignment = task_store.open_assignment(agent)
    if assignment:
        assignment = observe.with_evidence(assignment, digest)
    commit = str(status.head)
    if not agent.has_worktree_here and refs.resolve(agent.repo, commit) != commit:
        message = f"{agent.name} has just moved its branch, so its commit could not be fetched"
        raise RefusedError("branch_moved", message, "Run this again.")
    return Delivery(agent, assignment, commit, status, options or LandOptions())


@at_site
def _read(agent: Agent) -> tuple[Status, str | None]:
    name, checkout = agent.name, health.require_healthy(agent).checkout
    worktree.require_git_acts_here(health.require_on_own_branch(agent))
    move_checkout.recover_agent(agent)
    if paused := paused_operation(checkout.git_dir):
        message = f"a {paused} is paused in {name}'s worktree"
        raise RefusedError("paused_operation", message, f"Ask {name} to finish or abort it.")
    assignment = task_store.open_assignment(agent)
    status = findings.status_for_verifying(agent, assignment)
    assert status is not None
    if status.uncommitted or status.head is None:
        message = f"{name} has uncommitted changes in {short_list(sorted(status.uncommitted))}"
        raise RefusedError("uncommitted", message, f"Ask {name} to commit or remove them.")
    return status, observe.evidence(agent, assignment.spec, status) if assignment else None
