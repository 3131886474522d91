"""The gate on a run's worker that delivers reverted work again, with no change."""

from agenthome.errors import CheckError
from agenthome.git import merged_work
from agenthome.landing.delivery import Delivery
from agenthome.landing.gates import Gate
from agenthome.project.store import lands, reviews


def _check(delivery: Delivery) -> None:
    """A lead who lands a task by hand may know that the fault was elsewhere."""
    agent, tip = delivery.agent, delivery.commit
    tasks = {task.id for task in delivery.tasks if task.in_backlog}
    for revert in lands.reverts(agent.context) if tasks else ():
        if not revert.reapply or tasks.isdisjoint(revert.land.tasks):
            continue
        is_same = merged_work.is_same(agent.repo, revert.reapply, tip, delivery.branch_tip())
        if is_same and not reviews.is_approved(agent, tip):
            message = f"{agent.name}'s work is just as it was when it was {revert.explanation}"
            hint = f"Have it fixed, or run `agenthome review approve {agent.name}`."
            raise CheckError("still_reverted", message, hint)


GATE = Gate(on_delivery=_check)
