"""The command that a person would type next for an agent."""

from contextlib import suppress

from agenthome.agents.workspace import health
from agenthome.errors import AgenthomeError, disk_errors
from agenthome.git import refs
from agenthome.project.agent import Agent
from agenthome.project.store import journal, reviews, task_store
from agenthome.project.task import TaskState
from agenthome.results.agents import AgentSummary

_DELIVERED = (TaskState.DELIVERED, TaskState.VERIFIED)
_FINISHED = (TaskState.LANDED, TaskState.VERIFIED)


def for_agent(agent: Agent, row: AgentSummary) -> str | None:
    """None if there is only waiting to do."""
    words: str | None = "doctor"
    with suppress(AgenthomeError), disk_errors():
        words = _for_problem(agent, row) if row.problem else _for_healthy(agent, row)
    return words and f"agenthome {words}"


def _for_problem(agent: Agent, row: AgentSummary) -> str | None:
    problems = health.problems(agent)
    if problems and problems[0].code == "unfinished":
        return journal.finishing_command(agent)
    if agent.host and not problems and row.activity == "unknown":
        return f"host check {agent.host.name}"
    return "doctor --fix" if problems and problems[0].fixable else "doctor"


def _for_healthy(agent: Agent, row: AgentSummary) -> str | None:
    if row.activity == "waiting":
        return f"attach {agent.name}"
    if row.task == TaskState.BLOCKED:
        return f'send {agent.name} "YOUR ANSWER"'
    assignment = task_store.open_assignment(agent)
    if assignment and assignment.task.in_backlog and not assignment.attempt.end:
        from agenthome.backlog.run import run_state

        return None if run_state.of(agent.context) == "running" else "run"
    if row.activity in ("idle", "stopped"):
        return _for_resting(agent, row)
    if row.task in _DELIVERED and not row.changed:
        return _to_take_work(agent, row)
    return None


def _for_resting(agent: Agent, row: AgentSummary) -> str | None:
    session = agent.site.session()
    if row.running:
        go_on = f"attach {agent.name}"
    else:
        go_on = f"team up {agent.name}" + (" --resume" if session.was_launched else "")
    if row.queued_messages:
        return go_on if row.needs_person or not row.running else None
    if row.task == TaskState.FAILED and not _has_changed_tests(agent):
        return go_on
    was_cut_short = session.failed or session.was_interrupted or session.was_cut_off
    if was_cut_short and row.task in (TaskState.ASSIGNED, TaskState.STOPPED):
        return go_on
    if command := _to_take_work(agent, row):
        return command
    return f"team retire {agent.name}" if row.task in _FINISHED else go_on


def _to_take_work(agent: Agent, row: AgentSummary) -> str | None:
    if row.task == TaskState.SUBMITTED:
        return "pull"
    if not row.files:
        is_unverified = row.task in (TaskState.DELIVERED, TaskState.STALE)
        return f"task verify {agent.name}" if is_unverified else None
    if agent.has_worktree_here and health.off_branch_problem(agent):
        return None if health.is_only_visiting(agent) else "doctor"
    if row.changed:
        return f"land {agent.name} --commit"
    if _lacks_approval(agent):
        return f"review approve {agent.name}"
    has_pull_request = row.pull_request and row.pull_request.state == "open"
    return f"submit {agent.name}" if has_pull_request else f"land {agent.name}"


def _lacks_approval(agent: Agent) -> bool:
    if not (agent.context.settings.land.review or _has_changed_tests(agent)):
        return False
    return not reviews.is_approved(agent, _tip(agent))


def _has_changed_tests(agent: Agent) -> bool:
    """Whether a land has found that its commit needs an approval for that."""
    return agent.has_worktree and bool(reviews.changed_tests(agent, _tip(agent)))


def _tip(agent: Agent) -> str:
    if agent.host:
        return agent.site.tip() or ""
    return refs.unchecked_tip(agent.repo, agent.checkout.branch) or ""
