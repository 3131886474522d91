"""Deciding what an attempt has come to, once its agent has signalled, stopped or timed out."""

import time

from agenthome.agents import logs
from agenthome.backlog import workers
from agenthome.backlog.run import accept, observe, outages
from agenthome.backlog.run.worker import Worker
from agenthome.errors import FailedError
from agenthome.project.agent import Agent
from agenthome.project.site import Session
from agenthome.project.store import reviews
from agenthome.project.store.task_store import Assignment
from agenthome.project.task import End, TaskState, Wait
from agenthome.sessions import window
from agenthome.util.text import now


def judge(worker: Worker) -> None:
    context, attempt = worker.context, worker.attempt
    agent = context.find_agent(attempt.agent)
    status = agent.site.session() if agent else Session()
    if agent:
        agent.site.call(window.stop)
    assignment = observe.assignment_of(agent, worker.task)
    if worker.latest().end or workers.record_if_on_main(context, worker.task):
        return
    if agent is None or assignment is None:
        worker.fail(f"someone retired {attempt.agent}, or gave it another task", can_go_on=False)
    elif attempt.waits_for is not Wait.WORK:
        _judge_again(worker, agent, assignment)
    elif attempt.reviews and _has_given_verdict(worker):
        worker.change(lambda task: task.with_end(attempt.agent, End("done", now())))
    elif attempt.reviews and not assignment.state.is_workable:
        said = assignment.facts.block.note if assignment.facts.block else "it ran `task done`"
        worker.fail(f"it gave no verdict: {said}")
    elif assignment.facts.block:
        if worker.wait_for(Wait.ANSWER, assignment.facts.block.note):
            worker.tell(
                f"blocked, until `agenthome send {agent.name} TEXT`: {assignment.facts.block.note}"
            )
    elif not assignment.state.is_workable:
        accept.verify(worker, agent)
    elif status.was_cut_off:
        _pause(worker, agent, f"its host stopped it: {status.detail}")
    else:
        _judge_undelivered(worker, agent, status)


def _judge_again(worker: Worker, agent: Agent, assignment: Assignment) -> None:
    """Something has happened to an attempt that was blocked, verified or submitted."""
    attempt = worker.attempt
    if url := observe.closed_pull_request(agent.context, attempt):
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


def _judge_undelivered(worker: Worker, agent: Agent, status: Session) -> None:
    said = _last_words(worker, agent)
    is_late = time.time() >= worker.attempt.launched + worker.limits.timeout
    if status.timed_out_after is not None:  # This may be the timeout of an earlier run.
        worker.fail(f"it timed out after {status.timed_out_after:g} s")
    elif cause := outages.cause(status, said):
        _pause(worker, agent, f"its provider is not available: {cause}")
    elif status.activity != "stopped" or (status.by_request and is_late):
        # The run's own deadline came first, or the worker has lost its supervisor.
        worker.fail(f"it timed out after {worker.limits.timeout:g} s")
    else:
        why = f"it stopped without delivering: {status.detail or 'someone stopped it'}"
        why += f"; its last output: {said[-1]:.300}" if said and said[-1] not in why else ""
        if worker.attempt.fixes:  # Its latest report is the one that it was asked to fix.
            worker.fail(why)
        else:  # It may have failed its own `task verify`, or that of a run that was killed.
            worker.fail_as_judged(why)


def _last_words(worker: Worker, agent: Agent) -> list[str]:
    lines = (line.strip() for line in logs.output(agent).splitlines())
    return [line for line in lines if line and not line.startswith("Pane is dead")][-3:]


def _pause(worker: Worker, agent: Agent, reason: str) -> None:
    """The agent keeps its place and its work, and goes on with the same attempt later."""
    number = worker.attempt.outages + 1
    is_last = number >= outages.MAX_IN_A_ROW
    seconds = 0 if is_last else outages.pause_seconds(number)
    so_far = 0 if is_last else number
    worker.wait_for(Wait.PROVIDER, reason, outages=so_far, paused_until=time.time() + seconds)
    agent.site.call(window.forget_exit)
    if is_last:
        raise FailedError("outage", f"{reason} ({number} times)", "Run again when it is back.")
    worker.tell(f"paused for {seconds:g} s, since {reason}")
