"""The gates on what reviewers have said."""

from agenthome.errors import CheckError
from agenthome.git import merged_work
from agenthome.landing.delivery import Delivery
from agenthome.project.store import reviews


def check_for_rejection(delivery: Delivery) -> None:
    name = delivery.agent.name
    reviews.require_every_verdict(delivery.agent)
    if rejection := reviews.rejection(delivery.agent, delivery.commit):
        message = f"{rejection.finding.detail}, which is {name}'s work: {rejection.note:.200}"
        hint = f"Ask {name} to fix that. Only a change to the work, or an approval, lifts this."
        raise CheckError("rejected", message, hint, finding=rejection.finding)


def check_for_approval(delivery: Delivery) -> None:
    agent, name, commit = delivery.agent, delivery.agent.name, delivery.commit
    if reviews.is_approved(agent, commit):
        return
    if not agent.context.settings.land.review:
        if approval := reviews.outdated_approval(agent, commit):
            agent.warn(f"it has committed more since {approval.commit[:10]} was approved")
    elif not merged_work.is_merged(agent.repo, commit, agent.context.main_tip()):
        hint = (
            f"Run `agenthome review request {name} --by REVIEWER`, "
            f"or read `agenthome diff {name}` and run `agenthome review approve {name}`."
        )
        message = f"land.review is on, and nobody has approved {name}'s commit {commit[:10]}"
        raise CheckError("review_required", message, hint)
