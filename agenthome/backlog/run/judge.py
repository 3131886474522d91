"""Deciding what an attempt has come to, once its agent has signalled, stopped or timed out."""

import shutil
import time
from pathlib import Path

from agenthome.agents import logs
from agenthome.backlog import workers
from agenthome.backlog.run import observe, outages, race
from agenthome.backlog.run.worker import Worker
from agenthome.errors import Fault, RefusedError
from agenthome.git import merged_work
from agenthome.landing.delivery import read_delivery
from agenthome.project.agent import Agent
from agenthome.project.site import Session
from agenthome.project.store import locks, reviews, task_store
from agenthome.project.store.task_store import Assignment
from agenthome.project.task import End, Task, TaskState, Wait
from agenthome.results.tasks import Finding, Report
from agenthome.sessions import window
from agenthome.tasks import close, feedback, outputs, verify
from agenthome.util.text import now


def judge(worker: Worker) -> None:
    context, attempt = worker.context, worker.attempt
    agent = task_store.agent_of(context, attempt)
    session = agent.site.session() if agent else Session()
    if agent:
        agent.site.call(window.stop)
    worker.tell_of_denials()
    assignment = observe.assignment_of(agent, worker.task)
    if close.record_if_on_main(context, worker.task) or worker.latest().end:
        return
    if agent is None or assignment is None:
        worker.fail(f"someone retired {attempt.agent}, or gave it another task", can_go_on=False)
        return
    block, has_signalled = assignment.facts.block, not assignment.state.is_workable
    if attempt.waits_for is not Wait.WORK:
        _judge_again(worker, assignment)
    elif attempt.reviews and _has_given_verdict(worker):
        worker.change(lambda task: task.with_end(attempt.agent, End("done", now())))
    elif attempt.reviews and has_signalled:
        worker.fail(f"it gave no verdict: {block.note if block else 'it ran `task done`'}")
    elif block:
        if worker.wait_for(Wait.ANSWER, block.note):
            worker.tell(f"blocked, until `agenthome send {agent.name} TEXT`: {block.note}")
    elif has_signalled:
        _verify(worker, agent)
    elif session.was_cut_off:
        outages.pause(worker, agent, f"its host stopped it: {session.detail}")
    else:
        _judge_undelivered(worker, agent, session)


def _judge_again(worker: Worker, assignment: Assignment) -> None:
    """Something has happened to an attempt that was blocked, verified or submitted."""
    attempt = worker.attempt
    if url := observe.closed_pull_request(worker.context, attempt):
        worker.abandon(f"{url} was closed, and not merged")
    elif assignment.state is TaskState.SUBMITTED:
        worker.wait_for(Wait.MERGE)
    elif assignment.state is TaskState.FAILED and attempt.waits_for is not Wait.ANSWER:
        worker.fail_as_judged("its work was sent back")
    else:
        worker.wait_for(Wait.PLACE)


def _has_given_verdict(worker: Worker) -> bool:
    author = worker.context.find_agent(str(worker.attempt.reviews))
    decisions = reviews.decisions(author) if author else []
    return any(decision.reviewer == worker.name for decision in decisions)


def _judge_undelivered(worker: Worker, agent: Agent, session: Session) -> None:
    lines = (line.strip() for line in logs.output(agent).splitlines())
    said = [line for line in lines if line and not line.startswith("Pane is dead")][-3:]
    is_late = time.time() >= worker.attempt.launched + worker.limits.timeout
    if session.timed_out_after is not None:  # This may be the timeout of an earlier run.
        worker.fail(f"it timed out after {session.timed_out_after:g} s")
    elif outage := outages.find(session, said):
        outages.wait_out(worker, agent, outage)
    elif session.activity != "stopped" or (session.by_request and is_late):
        # The run's own deadline came first, or the worker has lost its supervisor.
        worker.fail(f"it timed out after {worker.limits.timeout:g} s")
    else:
        why = f"it stopped without delivering: {session.detail or 'someone stopped it'}"
        why += f"; its last output: {said[-1]:.300}" if said and said[-1] not in why else ""
        if worker.attempt.fixes:  # Its latest report is the one that it was asked to fix.
            worker.fail(why)
        else:  # It may have failed its own `task verify`, or that of a run that was killed.
            worker.fail_as_judged(why)


def _verify(worker: Worker, agent: Agent) -> None:
    context, spec = worker.context, worker.task.spec
    if worker.limits.budget and workers.usage(context, worker.attempt).cost_usd is None:
        worker.tell(f"{worker.name} reported no cost, so the budget does not count it")
    try:
        report = verify.verify(context, agent.name, is_stopped=True)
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
    in_home = [output for output in spec.outputs if not outputs.repo_path(output)]
    kept = _keep_reports(agent, report, ["reports", *in_home])
    may_change_nothing = () in (agent.record.profile_allow, spec.allow)
    main = context.tip_of(task_store.target_of(context, worker.attempt))
    if report.changed and not merged_work.is_merged(context.repo, commit, main):
        _win(worker, kept, is_done=False)
    elif kept and (in_home or may_change_nothing):
        _win(worker, kept, is_done=True)
    else:  # Checks that already pass on main prove nothing, and a report may only be an excuse.
        unnamed = f"a report that the task does not name as an output, in {kept}"
        why = f"it committed no change, and wrote {unnamed if kept else 'no report'}"
        worker.fail(why, can_go_on=False)


def _win(worker: Worker, kept: Path | None, *, is_done: bool) -> None:
    """Call off the rest of a race. Of those that are ready too, delivering chooses one."""
    name, ready = worker.name, race.ready_rivals(worker)

    def end_race(task: Task) -> Task:
        task = task.with_rest_called_off(f"{name} was first", now(), keep=[name, *ready])
        task = task.with_attempt(name, waits_for=Wait.LANDING, reason=None, reports=kept)
        return task.with_end(name, End("done", now())) if is_done else task

    if worker.change(end_race):
        what = f"{worker.name} is verified" if worker.task.spec.race > 1 else "verified"
        worker.tell(f"{what}; its reports are in {kept}" if is_done else what)


def _keep_reports(agent: Agent, report: Report, paths: list[str]) -> Path | None:
    """Copy what the agent wrote in its home to the store, where it outlives the agent."""
    folder = report.path.parent / "written"
    found = {file for path in paths for file in outputs.files_of(agent, path)}
    written = [file for file in found if file.stat().st_size]
    for file in written:
        copy = folder / file.relative_to(agent.home)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    return folder if written else None
