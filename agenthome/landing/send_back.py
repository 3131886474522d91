"""Sending work that failed to land back to its agent, with the reason."""

from pathlib import Path

from agenthome.errors import CheckError
from agenthome.landing.delivery import Delivery
from agenthome.results import CheckRun, Claim, Finding, Report
from agenthome.sessions import send
from agenthome.state import task_store
from agenthome.state.context import Context
from agenthome.state.task_store import Assignment, Signal
from agenthome.tasks import feedback, outputs, report, task_state
from agenthome.util.text import block


def send_back(context: Context, delivery: Delivery, error: CheckError) -> None:
    """A failed task is its agent's again: it is told why, and `task wait` waits for it."""
    record, assignment = delivery.agent, delivery.assignment
    if assignment is None:  # There is no TASK.md to hold the reason.
        output = [block(str(error.details["output"]))] if error.details.get("output") else []
        text = "\n\n".join([f"Your branch did not land: {_reason(context, error)}", *output])
        send.tell(context, record, text)
    elif assignment.signal and error.code != "task_failed":  # Verification sends that one back.
        failed = _report(context, delivery, assignment, assignment.signal, error)
        report.store(failed)
        judged = task_state.evidence(record, assignment.task, delivery.status).everything
        # If this land verified the task, that verdict also covers the files that its checks left.
        latest = task_state.require(context, record).task
        if latest != assignment.task and latest.judged:
            judged = latest.judged
        task_state.record_verdict(context, record, assignment, judged, error.message)
        feedback.give(context, record, failed)
        error.details["report"] = failed.path
        error.hint = (
            f"Main is unchanged. {record.name} has the reason in its TASK.md, and is told if it is "
            f"running. Otherwise start it. Then run `agenthome task wait {record.name}`."
        )


def _reason(context: Context, error: CheckError) -> str:
    remedy = f"; merge {context.main_branch} into your branch" if error.code == "conflict" else ""
    return context.masked(error.message) + remedy


def _report(
    context: Context, delivery: Delivery, assignment: Assignment, signal: Signal, error: CheckError
) -> Report:
    record, task, check = delivery.agent, assignment.task, error.details.get("check")
    changed = outputs.own_changes(context, record, task, delivery.commit)
    return Report(
        ok=False,
        agent=record.name,
        task=task.id,
        goal=task.goal,
        time=task_store.now(),
        branch=record.branch,
        start=task.revision,
        end=delivery.commit,
        changed=tuple(map(context.masked, changed)),
        uncommitted=(),
        findings=(Finding("land", False, _reason(context, error)),),
        checks=(check,) if isinstance(check, CheckRun) else (),
        tools=report.tool_versions(context, record),
        claimed=Claim(signal.time, signal.commit, context.masked(signal.note)),
        path=Path(f"{report.new_file_stem(context, record, task)}.md"),
    )
