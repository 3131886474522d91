"""`team up`, `down` and `logs`. An agent is checked before anything is run as that agent."""

from collections.abc import Sequence

from agenthome.errors import FailedError, InputError, short_list
from agenthome.process import as_agent, bubblewrap
from agenthome.progress import Event
from agenthome.results import Agent, Command
from agenthome.sessions import tmux, window
from agenthome.sessions.agent_summary import describe
from agenthome.state import agents, locks, permissions, task_store, trust
from agenthome.state.agents import Record
from agenthome.state.context import Context
from agenthome.state.permissions import Action
from agenthome.state.reachable_teams import Teams
from agenthome.state.task_store import TaskState
from agenthome.util import parallel
from agenthome.workspace import health, start_checks

_PROMPT = "Read TASK.md in this folder and do what it says."


def check_startable(context: Context, record: Record) -> None:
    """Check for tmux, trust, the runtime and bubblewrap. The agent need not exist yet."""
    tmux.executable()
    trust.require(context, "pass_env")
    as_agent.runtime_argv(context, record, None)
    if record.sandbox:
        bubblewrap.executable(record)


def up(teams: Teams, names: Sequence[str] | None, *, dry_run: bool) -> list[Agent]:
    by_team: dict[Context, list[str]] = {}
    for context, name in teams.select(names, _everyone_ready):
        by_team.setdefault(context, []).append(name)
    return [
        agent
        for context, chosen in by_team.items()
        for agent in start(context, chosen, dry_run=dry_run)
    ]


def start(context: Context, names: Sequence[str], *, dry_run: bool) -> list[Agent]:
    team = [start_checks.load_startable(context, name) for name in names]
    stopped = [record for record in team if not window.is_running(context, record)]
    for record in stopped:
        check_startable(context, health.require_on_own_branch(context, record))
    started = stopped if dry_run else _start_all(context, stopped)
    return [describe(context, r, (f"start {r.runtime}",) if r in started else ()) for r in team]


def down(teams: Teams, names: Sequence[str] | None) -> list[Agent]:
    def stop(context: Context, record: Record) -> Agent:
        was_running = window.stop(context, record)
        return describe(context, record, ("stop the agent",) if was_running else ())

    selected = teams.select(names, _everyone_else)
    for context, name in selected:
        permissions.require(context, Action.STOP, name)
    targets = [(context, agents.get(context.store, name)) for context, name in selected]
    return parallel.each(lambda target: stop(*target), targets)


def _everyone_else(context: Context) -> list[str]:
    """Every agent except the caller, which would otherwise stop itself half-way."""
    me = context.caller.agent
    return [record.name for record in context.agents_in_scope() if record != me]


def _everyone_ready(context: Context) -> list[str]:
    """The agents that are ready, so that an incomplete one does not stop the rest from starting."""
    team = context.agents_in_scope()
    ready = [record for record in team if not record.operation] or team
    for record in (record for record in team if record not in ready):
        context.warn(f"not started: {health.problems(context, record)[0].message}", record.name)
    return [record.name for record in ready]


def logs(context: Context, name: str) -> str:
    return window.output(context, agents.get(context.store, name))


def attach_command(context: Context, name: str) -> list[str]:
    record = agents.get(context.store, name)
    launch = window.last_launch(context, record)
    if launch is None or not window.is_running(context, record):
        raise InputError("not_running", f"{name} is not running", "Run `agenthome team up`.")
    return tmux.attach_command(launch.pane)


def _start_all(context: Context, stopped: list[Record]) -> list[Record]:
    def prepare(record: Record) -> Command:
        prompt = _PROMPT if task_store.needs_agent(context, record) else None
        line = as_agent.runtime_argv(context, record, prompt)
        return as_agent.as_agent(context, record, line, window.PURPOSE, record.home)

    started = []
    for record, prepared in zip(stopped, parallel.each(prepare, stopped), strict=True):
        with locks.agent(context, record.name, "starting"):
            if not window.is_running(context, health.load_healthy(context, record.name)):
                context.emit(Event("step", f"start {record.runtime}", record.name))
                window.start(context, record, prepared)
                started.append(record)
    window.wait_for_start(context, started)
    if dead := [record for record in started if _has_failed(context, record)]:
        others = short_list(record.name for record in started if record not in dead)
        raise FailedError(
            "runtime_exited",
            f"{short_list(record.name for record in dead)} exited right after starting"
            + (f"; {others} started" if others else ""),
            "Fix what the output shows, then run `agenthome team up` again.",
            output="\n".join(window.output(context, dead[0]).splitlines()[-20:]),
        )
    return started


def _has_failed(context: Context, record: Record) -> bool:
    """An exit is not a failure if the agent was fast and has already delivered its task."""
    assignment = task_store.assignment(context, record)
    has_delivered = assignment is not None and assignment.state is TaskState.DELIVERED
    return not window.is_running(context, record) and not has_delivered
