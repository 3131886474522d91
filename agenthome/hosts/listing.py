"""The rows of `team list` for agents on hosts, from what the hosts have said."""

from collections.abc import Mapping
from dataclasses import replace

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
) -> list[AgentSummary]:
    return [_row(agent, snapshots.get(agent.id), context.main_tip()) for agent in agents]


def _row(agent: Agent, snapshot: Snapshot | None, main: str) -> AgentSummary:
    known, row = mirror.load(agent), with_task(agent, describe(agent))
    if snapshot and (seen := snapshot.listed):
        # The host counts from its own main, which may lag. Nothing is sent or fetched for this.
        count = ("rev-list", "--count", "--end-of-options", f"{snapshot.main}..{main}", "--")
        lag = int(git(agent.repo, *count, check=False).text or 0)
        row = replace(
            row,
            state=row.state if agent.operation else seen.state,
            problem=seen.problem,
            changed=seen.changed,
            queued_messages=seen.queued_messages,
            needs_person=seen.needs_person,
            ahead=seen.ahead,
            behind=(seen.behind or 0) + lag,
        )
    tip = known.workspace.tip if known.workspace else None
    if tip and refs.resolve(agent.repo, tip):  # It has been fetched, so the count can be exact.
        ahead, behind = refs.distances(agent.repo, [tip], main)[tip]
        row = replace(row, ahead=ahead, behind=behind)
    if known.was_interrupted and known.is_stopped and row.task == TaskState.STOPPED:
        row = replace(row, needs_person=True)
    problems = health.problems(agent)
    return replace(row, problem=problems[0].message if problems else known.problem or row.problem)
