"""`team list`. It takes no lock and writes nothing, so it can run beside anything."""

from dataclasses import replace

from agenthome.errors import AgenthomeError, disk_errors
from agenthome.git import refs
from agenthome.results import Agent
from agenthome.sessions.agent_summary import describe
from agenthome.state import agent_changes, agents, task_store
from agenthome.state.agents import Record
from agenthome.state.context import Context
from agenthome.state.reachable_teams import Teams
from agenthome.state.task_store import TaskState
from agenthome.tasks import task_state
from agenthome.util import parallel
from agenthome.workspace import health


def list_live(teams: Teams) -> list[Agent]:
    return [agent for context in teams.all for agent in _of_team(context)]


def _of_team(context: Context) -> list[Agent]:
    good, bad = agents.scan(context.store)
    good = [record for record in good if context.holds(record.home)]
    tips = refs.branches(context.repo) if good and context.has_repo else {}
    main = tips.get(context.main_branch) if tips else None
    theirs = [tips[record.branch] for record in good if record.branch in tips]
    distance = refs.distances(context.repo, theirs, main) if main else {}

    def look(record: Record) -> Agent | None:
        ahead, behind = distance.get(tips.get(record.branch or "", ""), (None, None))
        agent = replace(describe(context, record), ahead=ahead, behind=behind)
        try:
            with disk_errors():
                agent = replace(
                    _with_disk(context, record, agent), task=_task_state(context, record)
                )
        except AgenthomeError as error:
            agent = replace(agent, state="broken", problem=error.message)
        if agent.state == "broken" and (now := agents.find(context.store, record.name)) != record:
            return look(now) if now else None  # Another command changed it while we looked.
        return agent

    unreadable = [Agent(name, "broken", problem=error.message) for name, error in bad.items()]
    found = [*filter(None, parallel.each(look, good)), *unreadable]
    return sorted(found, key=lambda agent: agent.name.lower())


def _with_disk(context: Context, record: Record, agent: Agent) -> Agent:
    if problems := health.problems(context, record):
        state = agent.state if record.operation else "broken"
        return replace(agent, state=state, problem=problems[0].message)
    if record.has_worktree:
        return replace(
            agent, changed=len(agent_changes.of_agent(context, record, hidden=False).uncommitted)
        )
    return agent


def _task_state(context: Context, record: Record) -> str | None:
    found = task_store.assignment(context, record)
    if found is None or found.state is TaskState.CANCELLED:
        return None
    return task_state.look_up(context, record, found).value
