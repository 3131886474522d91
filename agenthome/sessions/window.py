"""One agent's window: opening it, telling whether the agent runs, and closing it."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from agenthome import hosts
from agenthome.errors import InputError
from agenthome.guard.interpreter import python_command
from agenthome.hosts.dispatch import on_host
from agenthome.process import daemons, tracking
from agenthome.sessions import activity, saved_output, tmux
from agenthome.sessions.activity import Status
from agenthome.state import events, identity, jsonfile, locks, secrets, task_store
from agenthome.state.agents import Record
from agenthome.state.context import Context
from agenthome.state.events import EventKind

if TYPE_CHECKING:
    from agenthome.sessions.launch import Plan

PURPOSE = "up"


@dataclass(frozen=True)
class Launch:
    pane: tmux.Pane
    process: tracking.ProcessId
    """The supervisor."""


@dataclass(frozen=True)
class ShouldRun:
    """Stored from an agent's start until it is stopped or exits. A reboot leaves it in place."""

    headless: bool
    timeout: float | None = None


def last_launch(context: Context, record: Record) -> Launch | None:
    with suppress(InputError):  # If the file is damaged, the mark still finds the processes.
        launch = jsonfile.load(daemons.launch_file(context, record), Launch)
        return launch if launch and not daemons.belongs_to_another_team(context, record) else None
    return None


def status(context: Context, record: Record) -> Status:
    """For an agent on a host, this is what the host last said. It does not ask again."""
    if record.host:
        seen = hosts.mirror.load(context, record).window
        said = Status(seen.activity, seen.since, seen.detail, seen.failed, seen.by_request)
        return replace(said, timed_out_after=seen.timed_out_after)
    launch = last_launch(context, record)
    if launch is None:
        return Status("stopped")
    # In this order, a supervisor that ends between the two reads is seen with its last status.
    is_alive = tracking.is_alive(launch.process)
    stored = activity.load(context, record, launch.process)
    if stored and (is_alive or stored.activity == "stopped"):
        return stored
    # An earlier release started it with no supervisor, or it has outlived its supervisor.
    if is_alive or (stored and stored.runtime and tracking.is_alive(stored.runtime)):
        return Status("unknown")
    detail = "it was interrupted" if should_run(context, record) else None
    return Status("stopped", detail=detail, supervisor=launch.process)


def is_running(context: Context, record: Record) -> bool:
    return status(context, record).activity != "stopped"


def has_exited(context: Context, record: Record) -> bool:
    if record.host:
        was_launched = hosts.mirror.load(context, record).window.was_launched
    else:
        was_launched = last_launch(context, record) is not None
    return was_launched and not is_running(context, record)


def should_run(context: Context, record: Record) -> ShouldRun | None:
    if record.host:
        seen = hosts.mirror.load(context, record).window
        return ShouldRun(seen.headless, seen.timeout) if seen.should_run else None
    with suppress(InputError):
        return jsonfile.load(should_run_file(context, record), ShouldRun)
    return None


def should_run_file(context: Context, record: Record) -> Path:
    return context.state_folder(record) / "should-run.json"


def start(context: Context, record: Record, plan: "Plan") -> None:
    with locks.window(context, record.name, "starting"):
        _stop(context, record)
        saved_output.clear(context, record)
        plan_file, launch_file = record.home / identity.LAUNCH, daemons.launch_file(context, record)
        jsonfile.save(plan_file, plan, 0o600)
        pane_entry = python_command("agenthome.sessions.supervisor.pane_entry")
        argv = [*pane_entry, str(plan_file), str(launch_file)]
        try:
            pane = tmux.open_window(tmux.session_name(context), record.name, argv)
            process = tracking.identify(pane.pid) or tracking.ProcessId(pane.pid, "")
            starting = Status("starting", task_store.now(), supervisor=process)
            activity.save(context, record, starting)
            wanted = ShouldRun(plan.mode.headless, plan.mode.timeout)
            jsonfile.save(should_run_file(context, record), wanted)
            jsonfile.save(launch_file, Launch(pane, process))
        except BaseException:
            plan_file.unlink()
            raise
        events.append(context, EventKind.STARTED, record.runtime, record)


@on_host
def stop(context: Context, record: Record) -> bool:
    """End the launched processes and close the window. Returns whether the agent was running.

    This does not take the agent's lock, because a task's check can hold that for half an hour.
    """
    with locks.window(context, record.name, "stopping"):
        should_run_file(context, record).unlink(missing_ok=True)
        return _stop(context, record)


def stop_and_forget(context: Context, record: Record) -> None:
    """Stop the agent, and delete its launch record so that it does not count as exited."""
    with locks.window(context, record.name, "stopping"):
        should_run_file(context, record).unlink(missing_ok=True)
        _stop(context, record)
        daemons.launch_file(context, record).unlink(missing_ok=True)


@on_host
def forget_exit(context: Context, record: Record) -> None:
    """Make a stopped agent count as not started. `up --resume` still starts an interrupted one."""
    with locks.window(context, record.name, "stopping"):
        if has_exited(context, record):
            _stop(context, record)
            daemons.launch_file(context, record).unlink(missing_ok=True)


def output(context: Context, record: Record) -> str:
    """What the window shows or, once the agent has stopped, what was saved of it."""
    shown = hosts.call.look(context, record, _output) if record.host else _output(context, record)
    return saved_output.load(context, record) if shown is None else shown


def _output(context: Context, record: Record) -> str:
    launch = last_launch(context, record)
    if not is_running(context, record) and (saved := saved_output.load(context, record)):
        return saved
    screen = tmux.read(launch.pane, history=True) if launch else None
    if screen is None:
        return saved_output.load(context, record)
    # The caller may not have the keys that the agent was started with.
    runtime = status(context, record).runtime
    keys = secrets.in_environment(tracking.environment_of(runtime)) if runtime else {}
    return saved_output.cleaned(context, record, secrets.mask_wrapped(screen.text, keys))


def _stop(context: Context, record: Record) -> bool:
    was_launched = daemons.launch_file(context, record).exists()
    if not was_launched or daemons.belongs_to_another_team(context, record):
        return False
    launch, was_running = last_launch(context, record), is_running(context, record)
    tracking.stop(tracking.mark(record, PURPOSE), record.home, [launch.process] if launch else [])
    if launch:
        saved_output.save(context, record, output(context, record))
        tmux.close(launch.pane)
        ended = Status("stopped", task_store.now()) if was_running else status(context, record)
        activity.save(context, record, replace(ended, by_request=True, supervisor=launch.process))
    if was_running:
        events.append(context, EventKind.STOPPED, record.runtime, record)
    return was_running
