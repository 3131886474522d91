"""`team up`, `down` and `logs`, and `exec`: an agent is verified before anything runs as it."""

from collections.abc import Sequence

from agenthome.errors import FailedError, InputError, RefusedError, some
from agenthome.process import as_agent
from agenthome.process.logged_run import Command
from agenthome.sessions import tmux, window
from agenthome.sessions.agent_summary import Agent, describe
from agenthome.state import agents, identity, locks, permissions, task_store, trust
from agenthome.state.agents import Record
from agenthome.state.context import Event, Site
from agenthome.util import parallel
from agenthome.workspace import health, start_checks

_PROMPT = "Read TASK.md in this folder and do what it says."


def check_startable(site: Site, record: Record) -> None:
    """What can be known before the agent exists."""
    tmux.executable()
    trust.require(site, "pass_env")
    as_agent.runtime_line(site, record, None)
    if record.sandbox:
        from agenthome.process.sandbox import bubblewrap

        bubblewrap.executable(record)


def up(site: Site, names: Sequence[str], *, dry_run: bool) -> list[Agent]:
    team = [verified(site, name) for name in names]
    stopped = [record for record in team if not window.is_running(site, record)]
    for record in stopped:
        check_startable(site, health.require_branch(site, record))
    started = stopped if dry_run else _start_all(site, stopped)
    return [describe(site, r, (f"start {r.runtime}",) if r in started else ()) for r in team]


def down(site: Site, names: Sequence[str]) -> list[Agent]:
    def stop(record: Record) -> Agent:
        was_running = window.stop(site, record)
        return describe(site, record, ("stop the agent",) if was_running else ())

    for name in names:
        permissions.require_lead(site, "stop another agent", but_for=name)
    return parallel.each(stop, [agents.get(site.store, name) for name in names])


def others(site: Site) -> list[str]:
    """Everyone but the agent that asks, which would otherwise stop itself half-way."""
    me = permissions.caller(site)
    return [r.name for r in agents.readable(site.store) if site.holds(r.home) and r != me]


def startable(site: Site) -> list[str]:
    """Everyone who is ready: an incomplete agent does not hold the rest back."""
    team = [record for record in agents.readable(site.store) if site.holds(record.home)]
    ready = [record for record in team if not record.operation] or team
    for record in (record for record in team if record not in ready):
        site.warn(f"not started: {health.problems(site, record)[0].message}", record.name)
    return [record.name for record in ready]


def logs(site: Site, name: str) -> str:
    return window.output(site, agents.get(site.store, name))


def attach_command(site: Site, name: str) -> list[str]:
    record = agents.get(site.store, name)
    launch = window.last(site, record)
    if launch is None or not window.is_running(site, record):
        raise InputError("not_running", f"{name} is not running", "Run `agenthome team up`.")
    return tmux.attach_command(launch.pane)


def command(site: Site, name: str, argv: Sequence[str]) -> Command:
    if not argv:
        raise InputError("usage", "no command was given", "Write: agenthome exec NAME -- COMMAND")
    return as_agent.as_agent(site, verified(site, name), argv, "exec")


def verified(site: Site, name: str) -> Record:
    record = health.sound(site, name)
    permissions.require_lead(site, "act as another agent", but_for=name)
    here = site.place.home
    if here and here != record.home and (owner := identity.read(here)) and owner.id == record.id:
        message = f"{here} is a copy of {record.name}'s home"
        raise RefusedError("home_copied", message, f"Use the real one, {record.home}.")
    start_checks.require_on(site, record)
    return record


def _start_all(site: Site, stopped: list[Record]) -> list[Record]:
    def prepare(record: Record) -> Command:
        line = as_agent.runtime_line(
            site, record, _PROMPT if task_store.is_waiting(site, record) else None
        )
        return as_agent.as_agent(site, record, line, window.PURPOSE, record.home)

    started = []
    for record, prepared in zip(stopped, parallel.each(prepare, stopped), strict=True):
        with locks.agent(site, record.name, "starting"):
            if not window.is_running(site, health.sound(site, record.name)):
                site.emit(Event("step", f"start {record.runtime}", record.name))
                window.start(site, record, prepared)
                started.append(record)
    window.settle(site, started)
    if dead := [record for record in started if _has_failed(site, record)]:
        others = some(record.name for record in started if record not in dead)
        raise FailedError(
            "runtime_exited",
            f"{some(record.name for record in dead)} exited right after starting"
            + (f"; {others} started" if others else ""),
            "Mend what the output shows, then run `agenthome team up` again.",
            output="\n".join(window.output(site, dead[0]).splitlines()[-20:]),
        )
    return started


def _has_failed(site: Site, record: Record) -> bool:
    """A quick agent may have delivered its task and left already."""
    task = task_store.current(site, record)
    has_delivered = (
        task and task.status in task_store.OPEN and not task_store.is_waiting(site, record)
    )
    return not window.is_running(site, record) and not has_delivered
