"""A worker that delivers no change. Its word is neither bought again nor believed."""

from agenthome.backlog.run.worker import Worker
from agenthome.project.agent import Agent
from agenthome.project.site import at_site
from agenthome.project.store import task_store
from agenthome.project.store.events import EventKind
from agenthome.project.store.task_store import Assignment
from agenthome.project.task import Signal, Wait
from agenthome.results.tasks import Report
from agenthome.sessions.process import project_hooks
from agenthome.tasks import outputs
from agenthome.util.text import cut, now


def is_for_a_person(assignment: Assignment, report: Report) -> bool:
    """If a check or a missing output shows that there is work to do, the worker is told, once."""
    attempt, digests = assignment.attempt, assignment.baseline.outputs
    present = [path for path, was in digests.items() if was not in (outputs.ABSENT, outputs.EMPTY)]
    failed = {finding.subject for finding in report.findings if not finding.ok}
    may_be_right = failed <= {"work", *present} and all(run.ok for run in report.checks)
    earlier = (v for v in attempt.verdicts if v.signal and v.signal.time == attempt.judged_signal)
    return may_be_right or any(verdict.commit is None for verdict in earlier)


def ask(worker: Worker, agent: Agent, assignment: Assignment, report: Report) -> None:
    """Block the task, so that an answer, `task retry` and `task close` all work on it."""
    context, task = worker.context, worker.task
    note = " ".join(report.claimed.note.split()) if report.claimed else ""
    reason = "its worker changed nothing"
    reason += f', and said "{cut(note, 300)}"' if note else ", and gave no reason"
    if report.checks:
        passes = all(run.ok for run in report.checks)
        reason += f"; the task's checks {'pass' if passes else 'fail'}"
    task_store.update_attempt(context, task, worker.name, found_nothing_to_do=True)
    _block(agent, Signal(assignment.baseline.key, now(), None, reason))
    if worker.wait_for(Wait.ANSWER, reason, judged_signal=worker.last_signal()):
        worker.tell(f"{reason}; if that is right, run `agenthome task close {task.id}`")
        project_hooks.tell_lead(context, EventKind.BLOCKED, reason, task.id, agent)


@at_site
def _block(agent: Agent, signal: Signal) -> None:
    task_store.BLOCK.save(agent.inbox, signal)
