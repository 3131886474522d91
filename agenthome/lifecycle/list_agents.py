"""`team list`. It takes no agent's lock, so it can run beside anything."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from agenthome import hosts
from agenthome.errors import AgenthomeError, disk_errors
from agenthome.git import refs
from agenthome.git.runner import git
from agenthome.results.agents import Agent
from agenthome.sessions import activity, messages, window
from agenthome.sessions.agent_summary import describe
from agenthome.state import agent_changes, agents, task_store
from agenthome.state.agents import Record
from agenthome.state.context import Context
from agenthome.state.reachable_teams import Teams
from agenthome.state.task_store import TaskState
from agenthome.tasks import feedback, submissions, task_state
from agenthome.util import parallel
from agenthome.workspace import health

if TYPE_CHECKING:
    from agenthome.hosts.protocol import Snapshot


def list_live(teams: Teams) -> list[Agent]:
    return [agent for context in teams.all for agent in _list_team(context)]


def _list_team(context: Context) -> list[Agent]:
    records, errors = agents.scan(context.store)
    records = [record for record in records if context.is_in_scope(record.home)]
    on_hosts = [record for record in records if record.host]
    snapshots = hosts.glance.at(context, on_hosts, for_listing=True) if on_hosts else {}
    team = [*listed(context, records, snapshots), *unreadable(errors)]
    return sorted(team, key=lambda agent: agent.name.lower())


def listed(
    context: Context, records: list[Record], snapshots: "Mapping[str, Snapshot]"
) -> list[Agent]:
    """This asks no host. `snapshots` has what the hosts said, by agent id."""
    return [
        *inspect_all(context, [record for record in records if not record.host]),
        *_on_hosts(context, [record for record in records if record.host], snapshots),
    ]


def unreadable(errors: Mapping[str, AgenthomeError]) -> list[Agent]:
    return [Agent(name, "broken", problem=error.message) for name, error in errors.items()]


def _on_hosts(
    context: Context, records: list[Record], snapshots: "Mapping[str, Snapshot]"
) -> Iterator[Agent]:
    for record in records:
        snapshot = snapshots.get(record.id)
        agent = _with_task(context, record, describe(context, record))
        if snapshot and (seen := snapshot.listed):
            lag = f"{snapshot.main}..{context.main_tip()}"
            agent = replace(
                agent,
                state=agent.state if record.operation else seen.state,
                problem=seen.problem,
                changed=seen.changed,
                queued_messages=seen.queued_messages,
                needs_person=seen.needs_person,
                **_distance(context, record, seen, lag),
            )
        else:
            agent = replace(agent, **_fetched_distance(context, record))
        known, problems = hosts.mirror.load(context, record), health.problems(context, record)
        if known.was_interrupted and known.is_stopped and agent.task == TaskState.STOPPED:
            agent = replace(agent, needs_person=True)
        problem = problems[0].message if problems else known.problem
        yield replace(agent, problem=problem or agent.problem)


def _distance(context: Context, record: Record, seen: Agent, lag: str) -> dict[str, Any]:
    """The host counts from its own main, which lags by the commits in `lag`. Nothing is fetched."""
    if distance := _fetched_distance(context, record):
        return distance
    newer = git(
        context.repo, "rev-list", "--count", "--end-of-options", lag, "--", check=False
    ).text
    return {"ahead": seen.ahead, "behind": (seen.behind or 0) + int(newer or 0)}


def _fetched_distance(context: Context, record: Record) -> dict[str, Any]:
    """Empty unless the commit that the host last reported is here."""
    workspace = hosts.mirror.load(context, record).workspace
    if workspace and workspace.tip and (tip := refs.resolve(context.repo, workspace.tip)):
        ahead, behind = refs.distances(context.repo, [tip], context.main_tip())[tip]
        return {"ahead": ahead, "behind": behind}
    return {}


def inspect_all(context: Context, records: list[Record]) -> list[Agent]:
    """For agents on this machine."""
    tips = refs.branches(context.repo) if records and context.has_repo else {}
    main = tips.get(context.main_branch) if tips else None
    agent_tips = [tips[record.branch] for record in records if record.branch in tips]
    distances = refs.distances(context.repo, agent_tips, main) if main else {}

    def inspect(record: Record) -> Agent | None:
        ahead, behind = distances.get(tips.get(record.branch or "", ""), (None, None))
        agent = replace(describe(context, record), ahead=ahead, behind=behind)
        try:
            with disk_errors():
                agent = _with_task(context, record, _with_disk_state(context, record, agent))
        except AgenthomeError as error:
            agent = replace(agent, state="broken", problem=error.message)
        if agent.state == "broken":
            latest = agents.find(context.store, record.name)
            if latest != record:  # Another command changed the agent while it was inspected.
                return inspect(latest) if latest else None
        return agent

    return list(filter(None, parallel.each(inspect, records)))


def _with_disk_state(context: Context, record: Record, agent: Agent) -> Agent:
    if problems := health.problems(context, record):
        state = agent.state if record.operation else "broken"
        return replace(agent, state=state, problem=problems[0].message)
    if record.has_worktree:
        changes = agent_changes.of_agent(context, record, hidden_edits=False)
        return replace(agent, changed=len(changes.uncommitted))
    return agent


def _with_task(context: Context, record: Record, agent: Agent) -> Agent:
    assignment, status = task_store.assignment(context, record), window.status(context, record)
    queued = len(messages.queued(context, record))
    need = activity.why_person_is_needed(status, assignment, has_messages=queued > 0)
    pull_request = submissions.pull_request_to_show(
        context, record, assignment.task.id if assignment else None
    )
    agent = replace(
        agent, needs_person=need is not None, queued_messages=queued, pull_request=pull_request
    )
    if assignment is None or assignment.state is TaskState.CANCELLED:
        return agent
    details = [feedback.task_detail(context, record, assignment), agent.activity_detail]
    if details[0] and status.activity not in ("waiting", "unknown") and not status.failed:
        details.pop()  # The agent's last words add nothing to that.
    return replace(
        agent,
        task=task_state.current_state(context, record, assignment).value,
        goal=assignment.task.goal,
        activity_detail="; ".join(filter(None, reversed(details))) or None,
    )
