"""One agent's window: starting it, reading it and stopping it."""

import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from agenthome.errors import InputError, without_credentials
from agenthome.guard import python_command
from agenthome.process import daemons, tracking
from agenthome.process.logged_run import Command
from agenthome.sessions import tmux
from agenthome.state import identity, jsonfile, locks, secrets
from agenthome.state.agents import Record
from agenthome.state.context import Site
from agenthome.util import files

PURPOSE = "up"

# Long enough for a runtime to trip over a bad flag or a missing library.
_SETTLE = 1.0
_PATIENCE = 30


@dataclass(frozen=True)
class Launch:
    pane: tmux.Pane
    process: tracking.Known


def last(site: Site, record: Record) -> Launch | None:
    with suppress(InputError):  # Should it be damaged, the mark still finds the processes.
        launch = jsonfile.load(_path(site, record), Launch)
        return launch if launch and not daemons.belongs_to_another_team(site, record) else None
    return None


def is_running(site: Site, record: Record) -> bool:
    launch = last(site, record)
    return launch is not None and tracking.is_alive(launch.process)


def has_exited(site: Site, record: Record) -> bool:
    return last(site, record) is not None and not is_running(site, record)


def start(site: Site, record: Record, command: Command) -> None:
    with locks.window(site, record.name, "starting"):
        _stop(site, record)
        order, path = record.home / identity.LAUNCH, _path(site, record)
        jsonfile.save(order, command, 0o600)
        starter = [*python_command("agenthome.sessions.pane_entry"), str(order), str(path)]
        try:
            pane = tmux.open_window(tmux.session_name(site), record.name, starter)
            process = tracking.know(pane.pid) or tracking.Known(pane.pid, "")
            jsonfile.save(path, Launch(pane, process))
        except BaseException:
            order.unlink()
            raise


def settle(site: Site, started: list[Record]) -> None:
    """Wait until each has become its runtime, and has had a moment in which to fail."""

    def wait(seconds: float, *, only_unread: bool) -> None:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and any(
            is_running(site, r) and (not only_unread or (r.home / identity.LAUNCH).exists())
            for r in started
        ):
            time.sleep(0.05)

    wait(_PATIENCE, only_unread=True)
    wait(_SETTLE, only_unread=False)


def stop(site: Site, record: Record) -> bool:
    """End the launched processes and close the window. Returns whether the agent was running.

    This needs no lock on the agent, which a task's check can hold for half an hour.
    """
    with locks.window(site, record.name, "stopping"):
        was_running = is_running(site, record)
        _stop(site, record)
    return was_running


def forget(site: Site, record: Record) -> None:
    with locks.window(site, record.name, "stopping"):
        _stop(site, record)
        _path(site, record).unlink(missing_ok=True)


def _stop(site: Site, record: Record) -> None:
    if not _path(site, record).exists() or daemons.belongs_to_another_team(site, record):
        return
    launch = last(site, record)
    tracking.stop(tracking.mark(record, PURPOSE), record.home, [launch.process] if launch else [])
    if launch:
        files.write(_log(site, record), output(site, record), 0o600)
        tmux.close(launch.pane)


def output(site: Site, record: Record) -> str:
    launch = last(site, record)
    shown = tmux.output(launch.pane) if launch else None
    if shown is None:
        shown = (files.read(_log(site, record)) or b"").decode(errors="replace")
    # tmux puts its notice about a dead pane on the last row, below any empty ones.
    body, found, notice = shown.rpartition("\nPane is dead")
    shown = body.rstrip() + found + notice
    return without_credentials(
        secrets.mask(shown, secrets.with_teams(site.store, record.home))
    ).strip("\n")


def _path(site: Site, record: Record) -> Path:
    return site.state(record) / "launch.json"


def _log(site: Site, record: Record) -> Path:
    return site.state(record) / "logs/window.log"
