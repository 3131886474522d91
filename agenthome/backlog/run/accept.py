"""Verifying what a run's worker has delivered, and keeping the reports that it wrote."""

import shutil
from pathlib import Path

from agenthome.backlog import workers
from agenthome.backlog.run.worker import Worker
from agenthome.errors import Fault, RefusedError
from agenthome.git import merged_work
from agenthome.landing.delivery import read_delivery
from agenthome.project.agent import Agent
from agenthome.project.store import locks
from agenthome.project.task import End, Task, Wait
from agenthome.results.tasks import Finding, Report
from agenthome.tasks import feedback, outputs
from agenthome.tasks import verify as verification
from agenthome.util.text import now


def verify(worker: Worker, agent: Agent) -> None:
    context = worker.context
    _warn_if_cost_is_unknown(worker)
    try:
        report = verification.verify(context, agent.name, is_stopped=True)
        commit = read_delivery(agent).commit if report.ok else None
    except RefusedError as error:
        if error.fault in (Fault.TEAM, Fault.PASSING):
            raise
        if error.code == "uncommitted":  # This way, a worker that goes on is told why.
            with locks.agent(context, agent.name, "verifying"):
                feedback.fail(agent, [Finding("work", False, error.message)])
        worker.fail_as_judged(error.message)
        return
    if commit is None:
        worker.fail_as_judged("it failed verification")
        return
    kept = _keep_reports(worker.task, agent, report)
    if report.changed and not merged_work.is_merged(context.repo, commit, context.main_tip()):
        _win(worker, kept, is_done=False)
    elif kept and _asks_for_a_report(worker.task, agent):
        _win(worker, kept, is_done=True)
    else:  # Checks that already pass on main prove nothing, and a report may only be an excuse.
        wrote = (
            f"a report that the task does not name as an output, in {kept}" if kept else "no report"
        )
        worker.fail(f"it committed no change, and wrote {wrote}", can_go_on=False)


def _warn_if_cost_is_unknown(worker: Worker) -> None:
    used = workers.usage(worker.context, worker.attempt)
    if worker.limits.budget is not None and (used is None or used.cost_usd is None):
        worker.tell(f"{worker.name} reported no cost, so the budget does not count it")


def _asks_for_a_report(task: Task, agent: Agent) -> bool:
    may_change_nothing = () in (agent.record.profile_allow, task.spec.allow)
    return may_change_nothing or not all(map(outputs.repo_path, task.spec.outputs))


def _win(worker: Worker, kept: Path | None, *, is_done: bool) -> None:
    """One write records the winner of a race and calls off the others, so there is only one."""
    name = worker.name

    def end_race(task: Task) -> Task:
        task = task.with_rest_called_off(f"{name} was first", now(), keep=name)
        task = task.with_attempt(name, waits_for=Wait.LANDING, reason=None, reports=kept)
        return task.with_end(name, End("done", now())) if is_done else task

    if worker.change(end_race):
        worker.tell(f"verified; its reports are in {kept}" if is_done else "verified")


def _keep_reports(task: Task, agent: Agent, report: Report) -> Path | None:
    """Copy what the agent wrote in its home to the store, where it outlives the agent."""
    folder = report.path.parent / "written"
    in_home = ["reports", *(o for o in task.spec.outputs if not outputs.repo_path(o))]
    found = {file for output in in_home for file in outputs.files_of(agent, output)}
    written = [file for file in found if file.stat().st_size]
    for file in written:
        copy = folder / file.relative_to(agent.home)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    return folder if written else None
