"""The command that a person would type next for an agent."""

import os
from contextlib import suppress

from agenthome.agents.workspace import health
from agenthome.errors import AgenthomeError, disk_errors
from agenthome.git import refs
from agenthome.project.agent import Agent
from agenthome.project.store import journal, reviews, submissions, task_store
from agenthome.project.task import TaskState
from agenthome.results.agents import AgentSummary
from agenthome.util import files

_DELIVERED = (TaskState.DELIVERED, TaskState.VERIFIED)
_FINISHED = (TaskState.LANDED, TaskState.VERIFIED)


def for_agent(agent: Agent, row: AgentSummary, tip: str) -> str | None:
    """None if there is only waiting to do. `tip` is where its branch is, if it has one."""
    words: str | None = "doctor"
    with suppress(AgenthomeError), disk_errors():
        words = _for_problem(agent, row) if row.problem else _for_healthy(agent, row, tip)
    return words and f"agenthome {words}"


def _for_problem(agent: Agent, row: AgentSummary) -> str | None:
    problems = health.problems(agent)
    if problems and problems[0].code == "unfinished":
        return journal.finishing_command(agent)
    if agent.host and not problems and row.activity == "unknown":
        return f"host check {agent.host.name}"
    return "doctor --fix" if problems and problems[0].fixable else "doctor"


def _for_healthy(agent: Agent, row: AgentSummary, tip: str) -> str | None:
    if row.activity == "waiting":
        return f"attach {agent.name}"
    assignment = task_store.open_assignment(agent)
    if row.task == TaskState.BLOCKED:
        if assignment and assignment.attempt.found_nothing_to_do:
            return f"task close {assignment.task.id}"
        return f'send {agent.name} "YOUR ANSWER"'
    if assignment and assignment.task.in_backlog and not assignment.attempt.end:
        from agenthome.backlog.run import run_state

        is_going = run_state.of(agent.context) == "running"
        return None if is_going else run_state.same_again(agent.context)
    if row.activity in ("idle", "stopped"):
        return _for_resting(agent, row, tip)
    if row.task in _DELIVERED and not row.changed:
        return _to_take_work(agent, row, tip)
    return None


def _for_resting(agent: Agent, row: AgentSummary, tip: str) -> str | None:
    session = agent.site.session()
    if row.running:
        go_on = f"attach {agent.name}"
    else:
        go_on = f"team up {agent.name}" + (" --resume" if session.was_launched else "")
    if row.queued_messages:
        return go_on if row.needs_person or not row.running else None
    if row.task == TaskState.FAILED and not reviews.changed_tests(agent, tip):
        return go_on
    was_cut_short = session.failed or session.was_interrupted or session.was_cut_off
    if was_cut_short and row.task in (TaskState.ASSIGNED, TaskState.STOPPED):
        return go_on
    if command := _to_take_work(agent, row, tip):
        return command
    return f"team retire {agent.name}" if row.task in _FINISHED else go_on


def _to_take_work(agent: Agent, row: AgentSummary, tip: str) -> str | None:
    if row.task == TaskState.SUBMITTED:
        return "pull"
    if not row.files:
        is_unverified = row.task in (TaskState.DELIVERED, TaskState.STALE)
        return f"task verify {agent.name}" if is_unverified else None
    if _is_off_branch(agent):
        return None if health.is_only_visiting(agent) else "doctor"
    if row.changed:
        return f"land {agent.name} --commit"
    if _lacks_approval(agent, tip):
        return f"review approve {agent.name}"
    if not submissions.are_used(agent.context):
        return f"land {agent.name}"
    at_tip = (s for s in submissions.of_agent(agent) if s.commit == tip)
    is_given_up = not row.task and any(submissions.is_cancelled(agent.context, s) for s in at_tip)
    return f"team retire {agent.name}" if is_given_up else f"submit {agent.name}"


def _is_off_branch(agent: Agent) -> bool:
    """Reading HEAD settles the usual case, which for 50 agents is much quicker."""
    if not agent.has_worktree_here:
        return False
    usual = os.fsencode(f"ref: {refs.HEADS}{agent.checkout.branch}\n")
    is_usual = files.read(agent.checkout.git_dir / "HEAD") == usual
    return not is_usual and health.off_branch_problem(agent) is not None


def _lacks_approval(agent: Agent, tip: str) -> bool:
    is_needed = agent.context.settings.land.review or reviews.changed_tests(agent, tip)
    return bool(is_needed) and not reviews.is_approved(agent, tip)
