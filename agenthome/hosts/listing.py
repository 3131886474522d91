"""The rows of `status` for agents on hosts, from what the hosts have said."""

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
from agenthome.project.task import Size, TaskState
from agenthome.results.agents import AgentSummary
from agenthome.tasks import unlanded
from agenthome.tasks.agent_status import with_size, with_task


def describe_all(
    context: Context, agents: list[Agent], snapshots: Mapping[str, Snapshot]
) -> list[AgentSummary]:
    return [_row(agent, snapshots.get(agent.id)) for agent in agents]


def _row(agent: Agent, snapshot: Snapshot | None) -> AgentSummary:
    known, row = mirror.load(agent), with_task(agent, describe(agent))
    if snapshot and (seen := snapshot.listed):
        row = replace(
            row,
            state=row.state if agent.operation else seen.state,
            problem=seen.problem,
            changed=seen.changed,
            queued_messages=seen.queued_messages,
            needs_person=seen.needs_person,
        )
    if target := refs.unchecked_tip(agent.repo, agent.target_branch):
        tip = known.workspace.tip if known.workspace else None
        row = _with_distance(agent, row, snapshot, tip, target)
        row = _with_lines(agent, row, snapshot, target)
    if known.was_interrupted and known.is_stopped and row.task == TaskState.STOPPED:
        row = replace(row, needs_person=True)
    problems = health.problems(agent)
    return replace(row, problem=problems[0].message if problems else known.problem or row.problem)


def _with_distance(
    agent: Agent, row: AgentSummary, snapshot: Snapshot | None, tip: str | None, target: str
) -> AgentSummary:
    if tip and refs.resolve(agent.repo, tip):  # It has been fetched, so the count can be exact.
        ahead, behind = refs.distances(agent.repo, [tip], target)[tip]
        return replace(row, ahead=ahead, behind=behind)
    if snapshot and (seen := snapshot.listed):
        # The host counts from its own copy of the target, which may lag. Nothing is sent for this.
        count = ("rev-list", "--count", "--end-of-options", f"{snapshot.main}..{target}", "--")
        lag = int(git(agent.repo, *count, check=False).text or 0)
        return replace(row, ahead=seen.ahead, behind=(seen.behind or 0) + lag)
    return row


def _with_lines(
    agent: Agent, row: AgentSummary, snapshot: Snapshot | None, target: str
) -> AgentSummary:
    seen = snapshot.listed if snapshot else None
    if not (snapshot and seen and seen.files is not None):
        fetched = _size_of_fetched(agent, target)
        return with_size(row, fetched) if fetched else row
    size = Size(seen.files, seen.added or 0, seen.removed or 0)
    if (
        snapshot.main
        and snapshot.main != target
        and (old := refs.resolve(agent.repo, snapshot.main))
    ):
        # The host still counts any work that has landed since it was last sent the target.
        then, now = _size_of_fetched(agent, old), _size_of_fetched(agent, target)
        if then and now:
            size = Size(*(max(0, n - a + b) for n, a, b in zip(size, then, now, strict=True)))
    return with_size(row, size)


def _size_of_fetched(agent: Agent, target: str) -> Size | None:
    tip = agent.site.tip()
    found = unlanded.commits(agent.repo, [tip], target).get(tip) if tip else None
    return found.size if found else None
