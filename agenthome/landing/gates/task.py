"""The gate that verifies the agent's task, unless this very work has been verified."""

from agenthome.errors import CheckError, short_list
from agenthome.git import merged_work
from agenthome.git.status import Status
from agenthome.landing.delivery import Delivery, is_at_rest
from agenthome.landing.gates import Gate
from agenthome.project.agent import Agent
from agenthome.project.site import at_site
from agenthome.project.store import task_store
from agenthome.project.store.task_store import Assignment
from agenthome.tasks import findings, verify


def _check(delivery: Delivery) -> None:
    agent, name, assignment = delivery.agent, delivery.agent.name, delivery.assignment
    if assignment is None or not assignment.state.is_unverified:
        return
    if _was_merged_by_hand(delivery, assignment):
        return
    details: dict[str, object] = {}
    needs_signal = delivery.needs_signal
    if delivery.options.dry_run:
        failures = _failures_without_checks(agent, assignment, delivery.status)
        if needs_signal and not assignment.signal:
            failures.insert(0, "signal: none was given")
    else:
        report = verify.verify_with_status(
            agent, assignment, delivery.status, needs_signal=needs_signal
        )
        failures, details = report.failures, {"report": report.path, "output": report.failed_output}
    if failures:
        hint = f"Ask {name} to finish the task, or cancel it with `agenthome task cancel {name}`."
        if not (assignment.signal or assignment.facts.block or is_at_rest(agent)):
            hint = f"It is still working. `agenthome land {name} --wait` waits for it."
            if agent.site.session().activity == "unknown":
                stop = f"agenthome team down {name}"
                hint = f"If it has finished, run `{stop}` first. If not, add --wait."
        message = f"{name}'s task fails: {short_list(failures, between='; ')}"
        raise CheckError("task_failed", message, hint, **details)


def _was_merged_by_hand(delivery: Delivery, assignment: Assignment) -> bool:
    """The task then shows as landed. Any newer commit must still pass its checks."""
    context = delivery.context
    is_on_main = task_store.is_on_main(context, assignment.attempt)
    return is_on_main and merged_work.is_merged(
        context.repo, delivery.commit, delivery.branch_tip()
    )


@at_site
def _failures_without_checks(agent: Agent, assignment: Assignment, status: Status) -> list[str]:
    return list(findings.failures(agent, assignment, status))


GATE = Gate(on_delivery=_check)
