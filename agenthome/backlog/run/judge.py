"""Deciding what an attempt has come to, once its agent has signalled, stopped or timed out."""

import shutil
from pathlib import Path

from agenthome.agents import logs
from agenthome.backlog import workers
from agenthome.backlog.run import (
    nothing_to_do,
    observe,
    outages,
    race,
    same_failure,
    send_back,
    unfinished,
)
from agenthome.backlog.run.worker import Worker
from agenthome.errors import AgenthomeError, Fault, RefusedError
from agenthome.git import merged_work
from agenthome.landing.delivery import read_delivery
from agenthome.project.agent import Agent
from agenthome.project.site import Session
from agenthome.project.store import reviews, task_store
from agenthome.project.store.task_store import Assignment
from agenthome.project.task import End, Task, TaskState, Wait
from agenthome.results.tasks import Report
from agenthome.sessions import window
from agenthome.tasks import close, outputs, verify
from agenthome.util.text import now

_MAX_PATHS = 200


def judge(worker: Worker, stop_for: str | None = None) -> None:
    context, attempt = worker.context, worker.attempt
    if stop_for:  # First, or after a kill it would seem that a person had stopped it.
        task_store.update_attempt(context, worker.task, worker.name, stopped_for=stop_for)
    agent = task_store.agent_of(context, attempt)
    session = agent.site.session() if agent else Session()
    if agent:
        agent.site.call(window.stop)
    worker.tell_of_denials()
    assignment = observe.assignment_of(agent, worker.task)
    if close.record_if_on_main(context, worker.task) or worker.latest().end:
        return
    if agent is None or assignment is None:
        worker.fail(f"someone retired {attempt.agent}, or gave it another task")
        return
    block, has_signalled = assignment.facts.block, assignment.signal is not None
    has_ended_turn = session.exit_status == 0 and not session.failed
    if attempt.waits_for is not Wait.WORK:
        _judge_again(worker, assignment)
    elif attempt.reviews and _has_given_verdict(worker):
        worker.change(lambda task: task.with_end(attempt.agent, End("done", now())))
    elif attempt.reviews and (block or has_signalled):
        worker.fail(f"it gave no verdict: {block.note if block else 'it ran `task done`'}")
    elif block:
        if worker.wait_for(Wait.ANSWER, block.note, judged_signal=worker.last_signal()):
            worker.tell(f"blocked, until `agenthome send {agent.name} TEXT`: {block.note}")
    elif has_signalled or (has_ended_turn and not attempt.reviews):
        _judge_finished(worker, agent, assignment)
    elif session.was_cut_off:
        outages.pause(worker, agent, f"its host stopped it: {session.detail}")
    else:
        _judge_stopped(worker, agent, session, assignment)


def _judge_again(worker: Worker, assignment: Assignment) -> None:
    """Something has happened to an attempt that was blocked, verified or submitted."""
    attempt = worker.attempt
    if url := observe.closed_pull_request(worker.context, attempt):
        worker.abandon(f"{url} was closed, and not merged")
    elif assignment.state is TaskState.SUBMITTED:
        worker.wait_for(Wait.MERGE)
    elif assignment.state is TaskState.FAILED and attempt.waits_for is not Wait.ANSWER:
        send_back.as_judged(worker, "its work was sent back")
    else:
        worker.wait_for(Wait.PLACE)


def _has_given_verdict(worker: Worker) -> bool:
    author = worker.context.find_agent(str(worker.attempt.reviews))
    decisions = reviews.decisions(author) if author else []
    return any(decision.reviewer == worker.name for decision in decisions)


def _judge_stopped(worker: Worker, agent: Agent, session: Session, assignment: Assignment) -> None:
    """It has not signalled, and did not end its turn by itself."""
    stopped_for, said = worker.latest().stopped_for, _last_lines(agent)
    if session.timed_out_after is not None or stopped_for == "timeout":
        # Its own timeout may be that of an earlier run.
        why = f"it timed out after {session.timed_out_after or worker.limits.timeout:g} s"
        is_hung = worker.has_sound_home() and not unfinished.look(agent, assignment).has_any_work
        worker.fail(why, same_failure.symptom(agent.name, [why, *said]) if is_hung else None)
    elif outage := outages.find(session, said):
        outages.wait_out(worker, agent, outage)
    elif stopped_for == "budget":
        if worker.wait_for(Wait.RESUME, "the budget is spent"):
            worker.tell(f"{worker.name} is stopped, since the budget is spent. Its work is kept")
    else:
        why = f"it stopped without delivering: {session.detail or 'someone stopped it'}"
        _fail_with_output(worker, why, said, is_by_itself=session.exit_status is not None)


def _last_lines(agent: Agent) -> list[str]:
    lines = (line.strip() for line in logs.output(agent).splitlines())
    return [line for line in lines if line and not line.startswith("Pane is dead")][-3:]


def _fail_with_output(worker: Worker, why: str, said: list[str], *, is_by_itself: bool) -> None:
    why += f"; its last output: {said[-1]:.300}" if said and said[-1] not in why else ""
    worker.fail(why, same_failure.symptom(worker.name, [why]) if is_by_itself else None)


def _judge_finished(worker: Worker, agent: Agent, assignment: Assignment) -> None:
    """It has signalled, or has ended its turn. What it has left undone, it is asked for once."""
    if not worker.has_sound_home():
        _verify(worker, agent, assignment)  # That says what is wrong.
        return
    left, has_signalled = unfinished.look(agent, assignment), assignment.signal is not None
    if not worker.attempt.was_reminded and (left.is_uncommitted or not has_signalled):
        lacks = "committing all of its work" if has_signalled else "running `task done`"
        send_back.remind(worker, f"it ended its turn without {lacks}")
        return
    if left.is_uncommitted or not has_signalled:
        task_store.update_attempt(agent.context, worker.task, agent.name, was_finished_by_run=True)
    if not has_signalled:
        said = [] if left.has_any_work else _last_lines(agent)
        if not (left.has_any_work or said):
            _fail_with_output(worker, "it ended its turn with nothing done", [], is_by_itself=True)
            return
        # Its last words may be that nothing needs doing.
        unfinished.signal_for(agent, assignment.baseline.key, " ".join(said))
    if left.is_uncommitted:
        try:
            if unfinished.commit_for(agent):
                worker.tell(f"what {worker.name} left is committed")
        except AgenthomeError as error:
            # Git also fails when the project's hook refuses the work.
            if error.fault in (Fault.TEAM, Fault.PASSING) and "log" not in error.details:
                raise
            worker.fail(error.message)
            return
    _verify(worker, agent, assignment)


def _verify(worker: Worker, agent: Agent, assignment: Assignment) -> None:
    context, spec = worker.context, worker.task.spec
    if worker.limits.budget and workers.usage(context, worker.attempt).cost_usd is None:
        worker.tell(f"{worker.name} reported no cost, so the budget does not count it")
    try:
        report = verify.verify(context, agent.name, is_stopped=True)
        commit = read_delivery(agent).commit if report.ok else None
    except RefusedError as error:
        if error.fault in (Fault.TEAM, Fault.PASSING):
            raise
        worker.fail(error.message)
        return
    main = context.tip_of(task_store.target_of(context, worker.attempt))
    has_change = report.changed and not (
        commit and merged_work.is_merged(context.repo, commit, main)
    )
    in_home = [output for output in spec.outputs if not outputs.repo_path(output)]
    kept = _keep_reports(agent, report, ["reports", *in_home]) if report.ok else None
    is_for_a_report = in_home or () in (agent.record.profile_allow, spec.allow)
    has_work = has_change or (is_for_a_report and unfinished.has_written(agent, assignment))
    if report.ok and (has_change or (kept and is_for_a_report)):
        _win(worker, report, kept, is_done=not has_change)
    # Checks that already pass on main prove nothing, and a report may only be an excuse.
    elif (report.ok or not has_work) and nothing_to_do.is_for_a_person(assignment, report):
        task_store.update_attempt(context, worker.task, worker.name, reports=kept)
        nothing_to_do.ask(worker, agent, assignment, report)
    else:
        send_back.as_judged(worker, "it failed verification")


def _win(worker: Worker, report: Report, kept: Path | None, *, is_done: bool) -> None:
    """Call off the rest of a race. Of those that are ready too, delivering chooses one."""
    name, ready = worker.name, race.ready_rivals(worker)

    def end_race(task: Task) -> Task:
        task = task.with_rest_called_off(f"{name} was first", now(), keep=[name, *ready])
        task = task.with_attempt(name, waits_for=Wait.LANDING, reason=None, reports=kept)
        task = task.with_attempt(name, verified=now(), changed=report.changed[:_MAX_PATHS])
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
