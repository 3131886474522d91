"""The gate on work that a reviewer has rejected."""

from agenthome.errors import CheckError
from agenthome.landing.delivery import Delivery
from agenthome.landing.gates import Gate
from agenthome.project.store import reviews


def _check(delivery: Delivery) -> None:
    name = delivery.agent.name
    reviews.require_every_verdict(delivery.agent)
    if rejection := reviews.rejection(delivery.agent, delivery.commit):
        message = f"{rejection.finding.detail}, which is {name}'s work: {rejection.note:.200}"
        hint = f"Ask {name} to fix that. Only a change to the work, or an approval, lifts this."
        raise CheckError("rejected", message, hint, finding=rejection.finding)


# A review can end at any time during a land.
GATE = Gate(on_delivery=_check, on_merge=_check, after_check=_check)
