"""One agent's window: opening it, telling whether the agent runs, and closing it."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from agenthome.errors import InputError
from agenthome.guard.interpreter import python_command
from agenthome.project.agent import Agent
from agenthome.project.site import Session
from agenthome.project.store import events, identity, jsonfile, locks, secrets
from agenthome.project.store.events import EventKind
from agenthome.sessions import activity, saved_output, tmux
from agenthome.sessions.activity import Status
from agenthome.sessions.process import daemons, tracking
from agenthome.util.text import now
from agenthome.util.value import Value

if TYPE_CHECKING:
    from agenthome.sessions.launch import Plan

PURPOSE = "up"


class Launch(Value):
    pane: tmux.Pane
    process: tracking.ProcessId
    """The supervisor."""


class ShouldRun(Value):
    """Stored from an agent's start until it is stopped or exits. A reboot leaves it in place."""

    headless: bool
    timeout: float | None = None


def last_launch(agent: Agent) -> Launch | None:
    with suppress(InputError):  # If the file is damaged, the mark still finds the processes.
        launch = jsonfile.load(daemons.launch_file(agent), Launch)
        return launch if launch and not daemons.belongs_to_another_team(agent) else None
    return None


def status(agent: Agent) -> Status:
    launch = last_launch(agent)
    if launch is None:
        return Status("stopped")
    # In this order, a supervisor that ends between the two reads is seen with its last status.
    is_alive = tracking.is_alive(launch.process)
    stored = activity.load(agent, launch.process)
    if stored and (is_alive or stored.activity == "stopped"):
        return stored
    # An earlier release started it with no supervisor, or it has outlived its supervisor.
    if is_alive or (stored and stored.runtime and tracking.is_alive(stored.runtime)):
        return Status("unknown")
    detail = "it was interrupted" if should_run(agent) else None
    return Status("stopped", detail=detail, supervisor=launch.process)


def is_running(agent: Agent) -> bool:
    return status(agent).activity != "stopped"


def session(agent: Agent) -> Session:
    was_launched = last_launch(agent) is not None
    seen, wanted = status(agent), should_run(agent)
    return Session(
        *(seen.activity, seen.since, seen.detail, seen.failed, seen.by_request, was_launched),
        should_run=wanted is not None,
        headless=bool(wanted and wanted.headless),
        timeout=wanted.timeout if wanted else None,
        timed_out_after=seen.timed_out_after,
    )


def should_run(agent: Agent) -> ShouldRun | None:
    with suppress(InputError):
        return jsonfile.load(should_run_file(agent), ShouldRun)
    return None


def should_run_file(agent: Agent) -> Path:
    return agent.state_folder / "should-run.json"


def start(agent: Agent, plan: "Plan") -> None:
    with locks.window(agent.context, agent.name, "starting"):
        _stop(agent)
        saved_output.clear(agent)
        plan_file, launch_file = agent.home / identity.LAUNCH, daemons.launch_file(agent)
        jsonfile.save(plan_file, plan, 0o600)
        pane_entry = python_command("agenthome.sessions.supervisor.pane_entry")
        argv = [*pane_entry, str(plan_file), str(launch_file)]
        try:
            pane = tmux.open_window(tmux.session_name(agent.context), agent.name, argv)
            process = tracking.identify(pane.pid) or tracking.ProcessId(pane.pid, "")
            starting = Status("starting", now(), supervisor=process)
            activity.save(agent, starting)
            wanted = ShouldRun(plan.mode.headless, plan.mode.timeout)
            jsonfile.save(should_run_file(agent), wanted)
            jsonfile.save(launch_file, Launch(pane, process))
        except BaseException:
            plan_file.unlink()
            raise
        events.append_for(agent, EventKind.STARTED, agent.record.runtime)


def stop(agent: Agent) -> bool:
    """End the launched processes and close the window. Returns whether the agent was running.

    This does not take the agent's lock, because a task's check can hold that for half an hour.
    """
    with locks.window(agent.context, agent.name, "stopping"):
        should_run_file(agent).unlink(missing_ok=True)
        return _stop(agent)


def stop_and_forget(agent: Agent) -> None:
    """Stop the agent, and delete its launch record so that it does not count as exited."""
    with locks.window(agent.context, agent.name, "stopping"):
        should_run_file(agent).unlink(missing_ok=True)
        _stop(agent)
        daemons.launch_file(agent).unlink(missing_ok=True)


def forget_exit(agent: Agent) -> None:
    """Make a stopped agent count as not started. `up --resume` still starts an interrupted one."""
    with locks.window(agent.context, agent.name, "stopping"):
        if session(agent).has_exited:
            _stop(agent)
            daemons.launch_file(agent).unlink(missing_ok=True)


def output(agent: Agent) -> str:
    """What the window shows or, once the agent has stopped, what was saved of it."""
    launch = last_launch(agent)
    if not is_running(agent) and (saved := saved_output.load(agent)):
        return saved
    screen = tmux.read(launch.pane, history=True) if launch else None
    if screen is None:
        return saved_output.load(agent)
    # The caller may not have the keys that the agent was started with.
    runtime = status(agent).runtime
    keys = secrets.in_environment(tracking.environment_of(runtime)) if runtime else {}
    return saved_output.cleaned(agent, secrets.mask_wrapped(screen.text, keys))


def _stop(agent: Agent) -> bool:
    was_launched = daemons.launch_file(agent).exists()
    if not was_launched or daemons.belongs_to_another_team(agent):
        return False
    launch, was_running = last_launch(agent), is_running(agent)
    tracking.stop(tracking.mark(agent, PURPOSE), agent.home, [launch.process] if launch else [])
    if launch:
        saved_output.save(agent, output(agent))
        tmux.close(launch.pane)
        ended = Status("stopped", now()) if was_running else status(agent)
        activity.save(agent, ended.replace(by_request=True, supervisor=launch.process))
    if was_running:
        events.append_for(agent, EventKind.STOPPED, agent.record.runtime)
    return was_running
