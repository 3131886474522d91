"""What `team list` says of an agent's branch, worktree and task."""

from dataclasses import replace

from agenthome.agents.summary import describe
from agenthome.agents.workspace import health
from agenthome.errors import AgenthomeError, disk_errors
from agenthome.git import refs
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store import agent_changes, submissions
from agenthome.results.agents import AgentSummary
from agenthome.sessions import messages, window
from agenthome.tasks import observe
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
    latest, session = observe.current(agent), agent.site.session()
    queued = len(messages.queued(agent))
    need = window.why_person_is_needed(session, latest, has_messages=queued > 0)
    pull_request = submissions.pull_request_to_show(agent, latest.task.id if latest else None)
    summary = replace(
        summary, needs_person=need is not None, queued_messages=queued, pull_request=pull_request
    )
    if latest is None or not (latest.is_open or latest.attempt.has_succeeded):
        return summary
    detail = observe.why(agent.context, latest.state, latest.attempt, latest.facts)
    # Otherwise, the agent's last words add nothing to that.
    if not detail or session.activity in ("waiting", "unknown") or session.failed:
        detail = "; ".join(filter(None, [summary.activity_detail, detail])) or None
    return replace(summary, task=latest.state.value, goal=latest.spec.goal, activity_detail=detail)
