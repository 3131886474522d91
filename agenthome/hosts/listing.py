"""The rows of `team list` for agents on hosts, from what the hosts have said."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from agenthome.agents.summary import describe
from agenthome.agents.workspace import health
from agenthome.git import refs
from agenthome.git.runner import git
from agenthome.hosts import mirror
from agenthome.hosts.link.protocol import Snapshot
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.task import TaskState
from agenthome.results.agents import AgentSummary
from agenthome.tasks.agent_status import with_task


def describe_all(
    context: Context, agents: list[Agent], snapshots: Mapping[str, Snapshot]
) -> Iterator[AgentSummary]:
    for agent in agents:
        snapshot = snapshots.get(agent.id)
        summary = with_task(agent, describe(agent))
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
        known, problems = mirror.load(agent), health.problems(agent)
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
    workspace = mirror.load(agent).workspace
    if workspace and workspace.tip and (tip := refs.resolve(agent.repo, workspace.tip)):
        ahead, behind = refs.distances(agent.repo, [tip], agent.context.main_tip())[tip]
        return {"ahead": ahead, "behind": behind}
    return {}
