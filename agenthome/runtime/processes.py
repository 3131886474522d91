"""Finding and stopping processes. A process id alone proves nothing, since ids are reused."""

import os
import signal
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from agenthome.errors import FailedError, some
from agenthome.git import runner
from agenthome.store import files
from agenthome.store.records import Record

if TYPE_CHECKING:
    from psutil import Process

# Inherited through forks, so it still finds a daemon that has left its parent and its session.
MARK = "AGENTHOME_RUN"

_GRACE = 5.0

T = TypeVar("T")


@dataclass(frozen=True)
class Known:
    """One process, told apart from any later one with its id."""

    pid: int
    birth: str


def mark(record: Record, purpose: str = "") -> str:
    return f"{record.id}:{purpose}"


def know(pid: int) -> Known | None:
    import psutil

    try:
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            return None
        # On Linux the start time shifts when the clock is set; the time since boot does not.
        boot = files.read(Path("/proc/sys/kernel/random/boot_id"))
        since = process.create_time() - (psutil.boot_time() if boot else 0)
        return Known(pid, f"{(boot or b'').decode().strip()} {since:.2f}")
    except psutil.Error:
        return None


def is_alive(known: Known) -> bool:
    return know(known.pid) == known


def working_in(folder: Path, but_not: Iterable[str] = ()) -> list[str]:
    """Describe each process that is in a folder or has a file open there, unless marked so."""
    marks = set(but_not)

    def describe(process: "Process") -> str | None:
        paths = [process.cwd(), *(file.path for file in process.open_files())]
        if not any(f"{path}/".startswith(f"{folder}/") for path in paths):
            return None
        env = process.environ()
        # A git of ours is another command reading, as `team list` does.
        if env.get(MARK) in marks or runner.MARK in env or not _runs(process):
            return None
        return f"{process.name()} (process {process.pid})"

    return _scan(describe)


def stop(prefix: str, leader: Known | None = None) -> None:
    """End the leader, each process whose mark starts with `prefix`, and their children.

    They are asked first and killed after a grace period.
    """
    import psutil

    stopped: set[Process] = set()
    for signals in ((signal.SIGTERM, signal.SIGHUP), (signal.SIGKILL,), (signal.SIGKILL,)):
        found = _family(prefix, leader) | set(filter(_runs, stopped))
        if not found:
            return
        stopped |= found
        for process in found:
            with suppress(psutil.Error):
                for number in signals:
                    process.send_signal(number)
        deadline = time.monotonic() + _GRACE
        while any(map(_runs, found)) and time.monotonic() < deadline:
            time.sleep(0.02)
    if left := [process.pid for process in stopped if _runs(process)]:
        raise FailedError("stop_failed", f"could not stop process {some(left)}", "End it yourself.")


def _family(prefix: str, leader: Known | None) -> set["Process"]:
    import psutil

    session = leader.pid if leader and is_alive(leader) else None

    def member(process: "Process") -> "Process | None":
        in_session = session is not None and os.getsid(process.pid) == session
        return process if in_session or process.environ().get(MARK, "").startswith(prefix) else None

    found = set(_scan(member))
    for process in list(found):
        with suppress(psutil.Error):
            found.update(process.children(recursive=True))
    return {process for process in found if process.pid != os.getpid() and _runs(process)}


def _scan(probe: Callable[["Process"], T | None]) -> list[T]:
    import psutil

    found = []
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):  # It has ended, or is another user's.
            if pid != os.getpid() and (result := probe(psutil.Process(pid))):
                found.append(result)
    return found


def _runs(process: "Process") -> bool:
    import psutil

    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
