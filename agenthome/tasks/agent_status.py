"""What `team list` says of an agent's branch, worktree and task."""

from dataclasses import replace

from agenthome.agents.summary import describe
from agenthome.agents.workspace import health
from agenthome.errors import AgenthomeError, disk_errors
from agenthome.git import refs
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store import agent_changes, submissions
from agenthome.project.task import TaskState
from agenthome.results.agents import AgentSummary
from agenthome.sessions import activity, messages
from agenthome.tasks import feedback, observe
from agenthome.util import parallel


def inspect_all(context: Context, agents: list[Agent]) -> list[AgentSummary]:
    """For agents on this machine."""
    tips = refs.branches(context.repo) if agents and context.has_repo else {}
    main = tips.get(context.main_branch) if tips else None
    agent_tips = [tips[agent.record.branch] for agent in agents if agent.record.branch in tips]
    distances = refs.distances(context.repo, agent_tips, main) if main else {}

    def inspect(agent: Agent) -> AgentSummary | None:
        ahead, behind = distances.get(tips.get(agent.record.branch or "", ""), (None, None))
        summary = replace(describe(agent), ahead=ahead, behind=behind)
        try:
            with disk_errors():
                summary = with_task(agent, _with_disk_state(agent, summary))
        except AgenthomeError as error:
            summary = replace(summary, state="broken", problem=error.message)
        if summary.state == "broken":
            latest = context.find_agent(agent.name)
            if latest != agent:  # Another command changed the agent while it was inspected.
                return inspect(latest) if latest else None
        return summary

    return list(filter(None, parallel.each(inspect, agents)))


def _with_disk_state(agent: Agent, summary: AgentSummary) -> AgentSummary:
    if problems := health.problems(agent):
        state = summary.state if agent.operation else "broken"
        return replace(summary, state=state, problem=problems[0].message)
    if agent.has_worktree:
        changes = agent_changes.of_agent(agent, hidden_edits=False)
        return replace(summary, changed=len(changes.uncommitted))
    return summary


def with_task(agent: Agent, summary: AgentSummary) -> AgentSummary:
    assignment, status = observe.current(agent), agent.site.session()
    queued = len(messages.queued(agent))
    need = activity.why_person_is_needed(status, assignment, has_messages=queued > 0)
    pull_request = submissions.pull_request_to_show(
        agent, assignment.task.id if assignment else None
    )
    summary = replace(
        summary, needs_person=need is not None, queued_messages=queued, pull_request=pull_request
    )
    if assignment is None or assignment.state is TaskState.CANCELLED:
        return summary
    details = [feedback.task_detail(agent, assignment), summary.activity_detail]
    if details[0] and status.activity not in ("waiting", "unknown") and not status.failed:
        details.pop()  # The agent's last words add nothing to that.
    return replace(
        summary,
        task=assignment.state.value,
        goal=assignment.spec.goal,
        activity_detail="; ".join(filter(None, reversed(details))) or None,
    )
