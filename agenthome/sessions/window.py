"""One agent's window: starting it, reading it and stopping it."""

import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from agenthome.errors import InputError, without_credentials
from agenthome.guard.interpreter import python_command
from agenthome.process import daemons, tracking
from agenthome.results import Command
from agenthome.sessions import tmux
from agenthome.state import events, identity, jsonfile, locks, secrets
from agenthome.state.agents import Record
from agenthome.state.context import Context
from agenthome.state.events import EventKind
from agenthome.util import files

PURPOSE = "up"

# Long enough for a runtime to trip over a bad flag or a missing library.
_SETTLE = 1.0
_PATIENCE = 30


@dataclass(frozen=True)
class Launch:
    pane: tmux.Pane
    process: tracking.ProcessId


def last(context: Context, record: Record) -> Launch | None:
    with suppress(InputError):  # Should it be damaged, the mark still finds the processes.
        launch = jsonfile.load(daemons.launch_file(context, record), Launch)
        return launch if launch and not daemons.belongs_to_another_team(context, record) else None
    return None


def is_running(context: Context, record: Record) -> bool:
    launch = last(context, record)
    return launch is not None and tracking.is_alive(launch.process)


def has_exited(context: Context, record: Record) -> bool:
    return last(context, record) is not None and not is_running(context, record)


def start(context: Context, record: Record, command: Command) -> None:
    with locks.window(context, record.name, "starting"):
        _stop(context, record)
        order, path = record.home / identity.LAUNCH, daemons.launch_file(context, record)
        jsonfile.save(order, command, 0o600)
        starter = [*python_command("agenthome.sessions.pane_entry"), str(order), str(path)]
        try:
            pane = tmux.open_window(tmux.session_name(context), record.name, starter)
            process = tracking.identify(pane.pid) or tracking.ProcessId(pane.pid, "")
            jsonfile.save(path, Launch(pane, process))
        except BaseException:
            order.unlink()
            raise
        events.append(context, EventKind.STARTED, record.runtime, record)


def wait_for_start(context: Context, started: list[Record]) -> None:
    """Wait until each has become its runtime, and has had a moment in which to fail."""

    def wait(seconds: float, *, only_unread: bool) -> None:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and any(
            is_running(context, r) and (not only_unread or (r.home / identity.LAUNCH).exists())
            for r in started
        ):
            time.sleep(0.05)

    wait(_PATIENCE, only_unread=True)
    wait(_SETTLE, only_unread=False)


def stop(context: Context, record: Record) -> bool:
    """End the launched processes and close the window. Returns whether the agent was running.

    This needs no lock on the agent, which a task's check can hold for half an hour.
    """
    with locks.window(context, record.name, "stopping"):
        return _stop(context, record)


def forget(context: Context, record: Record) -> None:
    with locks.window(context, record.name, "stopping"):
        _stop(context, record)
        daemons.launch_file(context, record).unlink(missing_ok=True)


def _stop(context: Context, record: Record) -> bool:
    if not daemons.launch_file(context, record).exists() or daemons.belongs_to_another_team(
        context, record
    ):
        return False
    launch, was_running = last(context, record), is_running(context, record)
    tracking.stop(tracking.mark(record, PURPOSE), record.home, [launch.process] if launch else [])
    if launch:
        files.write(_log(context, record), output(context, record), 0o600)
        tmux.close(launch.pane)
    if was_running:
        events.append(context, EventKind.STOPPED, record.runtime, record)
    return was_running


def output(context: Context, record: Record) -> str:
    launch = last(context, record)
    shown = tmux.output(launch.pane) if launch else None
    if shown is None:
        shown = (files.read(_log(context, record)) or b"").decode(errors="replace")
    # tmux puts its notice about a dead pane on the last row, below any empty ones.
    body, found, notice = shown.rpartition("\nPane is dead")
    shown = body.rstrip() + found + notice
    return without_credentials(
        secrets.mask(shown, secrets.to_mask_for(context.store, record.home))
    ).strip("\n")


def _log(context: Context, record: Record) -> Path:
    return context.state(record) / "logs/window.log"
