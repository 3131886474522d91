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

# Long enough for a runtime to fail because of a bad flag or a missing library.
_EARLY_FAILURE_SECONDS = 1.0
_START_TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class Launch:
    pane: tmux.Pane
    process: tracking.ProcessId


def last_launch(context: Context, record: Record) -> Launch | None:
    with suppress(InputError):  # If the file is damaged, the mark still finds the processes.
        launch = jsonfile.load(daemons.launch_file(context, record), Launch)
        return launch if launch and not daemons.belongs_to_another_team(context, record) else None
    return None


def is_running(context: Context, record: Record) -> bool:
    launch = last_launch(context, record)
    return launch is not None and tracking.is_alive(launch.process)


def has_exited(context: Context, record: Record) -> bool:
    return last_launch(context, record) is not None and not is_running(context, record)


def start(context: Context, record: Record, command: Command) -> None:
    with locks.window(context, record.name, "starting"):
        _stop(context, record)
        command_file = record.home / identity.LAUNCH
        launch_file = daemons.launch_file(context, record)
        jsonfile.save(command_file, command, 0o600)
        pane_entry = python_command("agenthome.sessions.pane_entry")
        argv = [*pane_entry, str(command_file), str(launch_file)]
        try:
            pane = tmux.open_window(tmux.session_name(context), record.name, argv)
            process = tracking.identify(pane.pid) or tracking.ProcessId(pane.pid, "")
            jsonfile.save(launch_file, Launch(pane, process))
        except BaseException:
            command_file.unlink()
            raise
        events.append(context, EventKind.STARTED, record.runtime, record)


def wait_for_start(context: Context, started: list[Record]) -> None:
    """Wait until each window has started its runtime, then a little longer in case it fails."""

    def wait(seconds: float, *, until_command_is_read: bool) -> None:
        def is_pending(record: Record) -> bool:
            if not is_running(context, record):
                return False
            # `pane_entry` deletes the command file once it has read it.
            return not until_command_is_read or (record.home / identity.LAUNCH).exists()

        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and any(map(is_pending, started)):
            time.sleep(0.05)

    wait(_START_TIMEOUT_SECONDS, until_command_is_read=True)
    wait(_EARLY_FAILURE_SECONDS, until_command_is_read=False)


def stop(context: Context, record: Record) -> bool:
    """End the launched processes and close the window. Returns whether the agent was running.

    This does not take the agent's lock, because a task's check can hold that for half an hour.
    """
    with locks.window(context, record.name, "stopping"):
        return _stop(context, record)


def stop_and_forget(context: Context, record: Record) -> None:
    """Stop the agent, and delete its launch record so that it does not count as exited."""
    with locks.window(context, record.name, "stopping"):
        _stop(context, record)
        daemons.launch_file(context, record).unlink(missing_ok=True)


def _stop(context: Context, record: Record) -> bool:
    was_launched = daemons.launch_file(context, record).exists()
    if not was_launched or daemons.belongs_to_another_team(context, record):
        return False
    launch, was_running = last_launch(context, record), is_running(context, record)
    tracking.stop(tracking.mark(record, PURPOSE), record.home, [launch.process] if launch else [])
    if launch:
        files.write(_log(context, record), output(context, record), 0o600)
        tmux.close(launch.pane)
    if was_running:
        events.append(context, EventKind.STOPPED, record.runtime, record)
    return was_running


def output(context: Context, record: Record) -> str:
    launch = last_launch(context, record)
    shown = tmux.output(launch.pane) if launch else None
    if shown is None:
        shown = (files.read(_log(context, record)) or b"").decode(errors="replace")
    # tmux puts its notice about a dead pane on the last row, below any empty ones.
    body, separator, notice = shown.rpartition("\nPane is dead")
    shown = body.rstrip() + separator + notice
    masked = secrets.mask(shown, secrets.to_mask_for(context.store, record.home))
    return without_credentials(masked).strip("\n")


def _log(context: Context, record: Record) -> Path:
    return context.state_folder(record) / "logs/window.log"
