"""`team list`. It takes no agent's lock, so it can run beside anything."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from agenthome import hosts
from agenthome.errors import AgenthomeError, disk_errors
from agenthome.git import refs
from agenthome.git.runner import git
from agenthome.results.agents import AgentSummary
from agenthome.sessions import activity, messages, window
from agenthome.sessions.agent_summary import describe
from agenthome.state import agent_changes
from agenthome.state.agent import Agent
from agenthome.state.context import Context
from agenthome.state.reachable_teams import Teams
from agenthome.state.task import TaskState
from agenthome.tasks import feedback, observe, submissions
from agenthome.util import parallel
from agenthome.workspace import health

if TYPE_CHECKING:
    from agenthome.hosts.protocol import Snapshot


def list_live(teams: Teams) -> list[AgentSummary]:
    return [agent for context in teams.all for agent in _list_team(context)]


def _list_team(context: Context) -> list[AgentSummary]:
    agents, errors = context.scan_agents()
    agents = [agent for agent in agents if context.is_in_scope(agent.home)]
    on_hosts = [agent for agent in agents if agent.host]
    snapshots = hosts.glance.at(context, on_hosts, for_listing=True) if on_hosts else {}
    team = [*listed(context, agents, snapshots), *unreadable(errors)]
    return sorted(team, key=lambda summary: summary.name.lower())


def listed(
    context: Context, agents: list[Agent], snapshots: "Mapping[str, Snapshot]"
) -> list[AgentSummary]:
    """This asks no host. `snapshots` has what the hosts said, by agent id."""
    return [
        *inspect_all(context, [agent for agent in agents if not agent.host]),
        *_on_hosts(context, [agent for agent in agents if agent.host], snapshots),
    ]


def unreadable(errors: Mapping[str, AgenthomeError]) -> list[AgentSummary]:
    return [AgentSummary(name, "broken", problem=error.message) for name, error in errors.items()]


def _on_hosts(
    context: Context, agents: list[Agent], snapshots: "Mapping[str, Snapshot]"
) -> Iterator[AgentSummary]:
    for agent in agents:
        snapshot = snapshots.get(agent.id)
        summary = _with_task(agent, describe(agent))
        if snapshot and (seen := snapshot.listed):
            lag = f"{snapshot.main}..{context.main_tip()}"
            summary = replace(
                summary,
                state=summary.state if agent.operation else seen.state,
                problem=seen.problem,
                changed=seen.changed,
                queued_messages=seen.queued_messages,
                needs_person=seen.needs_person,
                **_distance(agent, seen, lag),
            )
        else:
            summary = replace(summary, **_fetched_distance(agent))
        known, problems = hosts.mirror.load(agent), health.problems(agent)
        if known.was_interrupted and known.is_stopped and summary.task == TaskState.STOPPED:
            summary = replace(summary, needs_person=True)
        problem = problems[0].message if problems else known.problem
        yield replace(summary, problem=problem or summary.problem)


def _distance(agent: Agent, seen: AgentSummary, lag: str) -> dict[str, Any]:
    """The host counts from its own main, which lags by the commits in `lag`. Nothing is fetched."""
    if distance := _fetched_distance(agent):
        return distance
    newer = git(agent.repo, "rev-list", "--count", "--end-of-options", lag, "--", check=False).text
    return {"ahead": seen.ahead, "behind": (seen.behind or 0) + int(newer or 0)}


def _fetched_distance(agent: Agent) -> dict[str, Any]:
    """Empty unless the commit that the host last reported is here."""
    workspace = hosts.mirror.load(agent).workspace
    if workspace and workspace.tip and (tip := refs.resolve(agent.repo, workspace.tip)):
        ahead, behind = refs.distances(agent.repo, [tip], agent.context.main_tip())[tip]
        return {"ahead": ahead, "behind": behind}
    return {}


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
                summary = _with_task(agent, _with_disk_state(agent, summary))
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


def _with_task(agent: Agent, summary: AgentSummary) -> AgentSummary:
    assignment, status = observe.current(agent), window.status(agent)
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
