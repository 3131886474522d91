"""Deciding what an attempt has come to, once its agent has signalled, stopped or timed out."""

import time

from agenthome.backlog import workers
from agenthome.backlog.entry import Stage
from agenthome.errors import FailedError
from agenthome.runner import accept, observe, outages
from agenthome.runner.case import Case
from agenthome.sessions import window
from agenthome.sessions.activity import Status
from agenthome.state.agent import Agent
from agenthome.state.task_store import Assignment, TaskState
from agenthome.tasks import reviews, submissions


def judge(case: Case) -> None:
    context, attempt = case.context, case.attempt
    agent = context.find_agent(attempt.agent)
    status = window.status(agent) if agent else Status("stopped")
    was_interrupted = agent is not None and _was_interrupted(agent, status)
    if agent:
        window.stop(agent)
    assignment = observe.assignment_of(context, agent, attempt)
    if workers.has_landed(context, attempt):
        case.landed()
    elif agent is None or assignment is None or assignment.state.is_closed:
        case.fail(f"someone retired {attempt.agent}, or cancelled its task", can_go_on=False)
    elif attempt.stage is not Stage.WORKING:
        _judge_again(case, agent, assignment)
    elif attempt.reviews and _has_given_verdict(case):
        case.advance(Stage.DONE)
    elif attempt.reviews and not assignment.state.is_workable:
        said = assignment.block.note if assignment.block else "it ran `task done`"
        case.fail(f"it gave no verdict: {said}")
    elif assignment.block:
        if case.advance(Stage.BLOCKED, assignment.block.note):
            case.tell(f"blocked, until `agenthome send {agent.name} TEXT`: {assignment.block.note}")
    elif not assignment.state.is_workable:
        accept.verify(case, agent)
    elif was_interrupted:
        _pause(case, agent, f"its host stopped it: {status.detail}")
    else:
        _judge_undelivered(case, agent, status)


def _was_interrupted(agent: Agent, status: Status) -> bool:
    """A Pod that was deleted is no fault of the agent's. One that ran out of memory may be."""
    is_cut_short = status.activity == "stopped" and window.should_run(agent) is not None
    is_own_doing = status.failed or "of memory" in (status.detail or "")
    return agent.host is not None and is_cut_short and not is_own_doing


def _judge_again(case: Case, agent: Agent, assignment: Assignment) -> None:
    """Something has happened to an attempt that was blocked, verified or submitted."""
    attempt = case.attempt
    if url := observe.closed_pull_request(agent, attempt):
        case.abandon(f"{url} was closed, and not merged")
    elif assignment.state is TaskState.SUBMITTED:
        submission = submissions.unlanded_for(agent, attempt.task)
        case.advance(Stage.SUBMITTED, pull_request=submission.pull_request if submission else None)
    elif assignment.state is TaskState.FAILED and attempt.stage is not Stage.BLOCKED:
        case.fail_as_reported("its work was sent back")
    else:
        case.advance(Stage.WAITING)


def _has_given_verdict(case: Case) -> bool:
    author = case.context.find_agent(str(case.attempt.reviews))
    decisions = reviews.decisions(author) if author else []
    return any(decision.reviewer == case.attempt.agent for decision in decisions)


def _judge_undelivered(case: Case, agent: Agent, status: Status) -> None:
    said = _last_words(case, agent)
    is_late = time.time() >= case.attempt.launched + case.limits.timeout
    if status.timed_out_after is not None:  # This may be the timeout of an earlier run.
        case.fail(f"it timed out after {status.timed_out_after:g} s")
    elif cause := outages.cause(status, said):
        _pause(case, agent, f"its provider is not available: {cause}")
    elif status.activity != "stopped" or (status.by_request and is_late):
        # The run's own deadline came first, or the worker has lost its supervisor.
        case.fail(f"it timed out after {case.limits.timeout:g} s")
    else:
        why = f"it stopped without delivering: {status.detail or 'someone stopped it'}"
        why += f"; its last output: {said[-1]:.300}" if said and said[-1] not in why else ""
        if case.attempt.fixes:  # Its latest report is the one that it was asked to fix.
            case.fail(why)
        else:  # It may have failed its own `task verify`, or that of a run that was killed.
            case.fail_as_reported(why)


def _last_words(case: Case, agent: Agent) -> list[str]:
    lines = (line.strip() for line in window.output(agent).splitlines())
    return [line for line in lines if line and not line.startswith("Pane is dead")][-3:]


def _pause(case: Case, agent: Agent, reason: str) -> None:
    """The agent keeps its place and its work, and goes on with the same attempt later."""
    number = case.attempt.outages + 1
    is_last = number >= outages.MAX_IN_A_ROW
    seconds = 0 if is_last else outages.pause_seconds(number)
    so_far = 0 if is_last else number
    case.advance(Stage.PAUSED, reason, outages=so_far, paused_until=time.time() + seconds)
    window.forget_exit(agent)
    if is_last:
        raise FailedError("outage", f"{reason} ({number} times)", "Run again when it is back.")
    case.tell(f"paused for {seconds:g} s, since {reason}")
