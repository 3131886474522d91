"""The gate on the paths that an agent may change."""

from agenthome.errors import CheckError, short_list
from agenthome.git.status import Status
from agenthome.guard.lease import check, rules, violations
from agenthome.landing.candidate import Candidate
from agenthome.landing.delivery import Delivery
from agenthome.landing.gates import Gate
from agenthome.project.agent import Agent
from agenthome.project.site import at_site
from agenthome.results.lease import Violation


def _check_commits(delivery: Delivery) -> None:
    agent = delivery.agent
    agent.announce("check the lease")
    if not agent.has_worktree_here:  # An agent could change what its site answers.
        refuse_any(agent, check.of_commit(agent, delivery.commit))
    refuse_any(agent, _violations(agent, delivery.status))


def _check_merge(merged: Candidate) -> None:
    """Main may have changed the lease, or renamed an edited file to a path outside the lease."""
    agent = merged.agent
    if merged.changes:
        is_for_main = merged.branch == agent.context.main_branch
        lease = rules.for_agent(agent, merged.main if is_for_main else None)
        where = agent.worktree if agent.has_worktree_here else agent.repo
        breaches = violations.in_changes(where, lease, merged.changes)
        refuse_any(agent, violations.sorted_unique(breaches))


@at_site
def _violations(agent: Agent, status: Status) -> tuple[Violation, ...]:
    return check.of_agent(agent, status=status).violations


def refuse_any(agent: Agent, breaches: tuple[Violation, ...]) -> None:
    if breaches:
        reasons = short_list(f"{violation.path} ({violation.reason})" for violation in breaches)
        hint = f"Ask {agent.name} to undo that, or run `agenthome lease reset {agent.name}`."
        message = f"{agent.name} has broken its lease: {reasons}"
        raise CheckError("lease_broken", message, hint, violations=breaches)


GATE = Gate(on_delivery=_check_commits, on_merge=_check_merge)
