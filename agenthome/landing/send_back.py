"""Sending work that failed a gate back to its agent, with the reason."""

from agenthome.errors import AgenthomeError, CheckError, Fault
from agenthome.landing.delivery import Delivery
from agenthome.project.context import Context
from agenthome.results.tasks import CheckRun, Finding
from agenthome.tasks import feedback


def send_back(context: Context, delivery: Delivery, error: AgenthomeError) -> None:
    """A failed task is its agent's again: it is told why, and `task wait` waits for it."""
    agent, assignment = delivery.agent, delivery.assignment
    if error.fault is not Fault.WORK or error.code == "task_failed":  # Verifying sends that back.
        return
    if not (isinstance(error, CheckError) or "finding" in error.details):  # Nothing was judged.
        return
    # With no task, a stopped agent would get the message long after it was true.
    if not (assignment.signal if assignment else agent.site.session().is_running):
        return
    remedy = f"; merge {context.main_name} into your branch" if error.code == "conflict" else ""
    finding, check = error.details.get("finding"), error.details.get("check")
    if not isinstance(finding, Finding):
        finding = Finding("land", False, error.message + remedy)
    checks = [check] if isinstance(check, CheckRun) else []
    judged, is_rejection = (assignment, delivery.status), error.code == "rejected"
    if report := feedback.fail(agent, [finding], checks, judged, is_rejection=is_rejection):
        error.details["report"] = report.path
        error.hint = (
            f"{agent.name} has the reason in its TASK.md, and is told if it is "
            f"running. Otherwise start it. Then run `agenthome task wait {agent.name}`."
        )
