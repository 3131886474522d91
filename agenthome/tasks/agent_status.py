"""What `status` says of an agent's branch, worktree and task."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

from agenthome.agents.summary import describe
from agenthome.agents.workspace import health
from agenthome.errors import AgenthomeError, disk_errors
from agenthome.git import refs
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store import submissions
from agenthome.project.task import Size
from agenthome.results.agents import AgentSummary
from agenthome.sessions import messages, window
from agenthome.tasks import observe, uncommitted, unlanded
from agenthome.util import parallel


class _Branch(NamedTuple):
    """An agent's branch, compared with the one that its work is for."""

    ahead: int
    behind: int
    commits: unlanded.Commits | None


def inspect_all(context: Context, agents: list[Agent]) -> list[AgentSummary]:
    """For agents on this machine."""
    branches = _read_branches(context, agents)

    def inspect(agent: Agent) -> AgentSummary | None:
        branch, summary = branches.get(agent.id), describe(agent)
        if branch:
            summary = replace(summary, ahead=branch.ahead, behind=branch.behind)
        if branch and branch.commits:
            summary = with_size(summary, branch.commits.size)
        try:
            with disk_errors():
                summary = with_task(agent, _with_disk_state(agent, summary, branch))
        except AgenthomeError as error:
            summary = replace(summary, state="broken", problem=error.message)
        if summary.state == "broken":
            latest = context.find_agent(agent.name)
            if latest != agent:  # Another command changed the agent while it was inspected.
                return inspect(latest) if latest else None
        return summary

    return list(filter(None, parallel.each(inspect, agents)))


def _read_branches(context: Context, agents: list[Agent]) -> dict[str, _Branch]:
    """By agent id. An agent is left out if its branch or its target is gone."""
    tips = refs.branches(context.repo) if agents and context.has_repo else {}
    by_target: dict[str, dict[str, str]] = defaultdict(dict)
    for agent in agents:
        if agent.record.branch in tips and agent.target_branch in tips:
            by_target[tips[agent.target_branch]][agent.id] = tips[agent.record.branch]
    found: dict[str, _Branch] = {}
    for target, team in by_target.items():
        distances = refs.distances(context.repo, team.values(), target)
        commits = unlanded.commits(context.repo, team.values(), target)
        found |= {key: _Branch(*distances[tip], commits.get(tip)) for key, tip in team.items()}
    return found


def _with_disk_state(agent: Agent, summary: AgentSummary, branch: _Branch | None) -> AgentSummary:
    if problems := health.problems(agent):
        state = summary.state if agent.operation else "broken"
        return replace(summary, state=state, problem=problems[0].message)
    if not agent.has_worktree:
        return summary
    status = uncommitted.status(agent)
    # Off its branch, as a reviewer is, the worktree has someone else's work.
    if branch and branch.commits and status.branch == agent.checkout.branch:
        summary = with_size(summary, uncommitted.added_to(branch.commits, agent, status))
    return replace(summary, changed=len(status.uncommitted))


def with_size(summary: AgentSummary, size: Size) -> AgentSummary:
    return replace(summary, files=size.files, added=size.added, removed=size.removed)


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
