"""The gate for `land.review`: someone must have approved this very commit."""

from agenthome.errors import CheckError
from agenthome.git import merged_work
from agenthome.landing.delivery import Delivery
from agenthome.landing.gates import Gate
from agenthome.project.store import reviews


def _check(delivery: Delivery) -> None:
    agent, name, commit = delivery.agent, delivery.agent.name, delivery.commit
    if reviews.is_approved(agent, commit):
        return
    if not agent.context.settings.land.review:
        if approval := reviews.outdated_approval(agent, commit):
            agent.warn(f"it has committed more since {approval.commit[:10]} was approved")
    elif not merged_work.is_merged(agent.repo, commit, delivery.branch_tip()):
        hint = (
            f"Run `agenthome review request {name} --by REVIEWER`, "
            f"or read `agenthome diff {name}` and run `agenthome review approve {name}`."
        )
        message = f"land.review is on, and nobody has approved {name}'s commit {commit[:10]}"
        raise CheckError("review_required", message, hint)


GATE = Gate(on_delivery=_check)
