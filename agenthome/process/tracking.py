"""Finding and stopping processes. A process id alone proves nothing, since ids are reused."""

import os
import signal
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from agenthome.errors import FailedError, some
from agenthome.git import runner
from agenthome.process import psutil
from agenthome.state import identity
from agenthome.state.agents import Record
from agenthome.util import files

if TYPE_CHECKING:
    from psutil import Process

# Inherited through forks, so it still finds a daemon that has left its parent and its session.
MARK = "AGENTHOME_RUN"

_GRACE = 5.0

T = TypeVar("T")


@dataclass(frozen=True)
class ProcessId:
    """One process, told apart from any later one with its id."""

    pid: int
    birth: str


def mark(record: Record, purpose: str = "") -> str:
    return f"{record.id}:{purpose}"


def identify(pid: int) -> ProcessId | None:
    try:
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            return None
        # On Linux the start time shifts when the clock is set; the time since boot does not.
        boot = files.read(Path("/proc/sys/kernel/random/boot_id"))
        since = process.create_time() - (psutil.boot_time() if boot else 0)
        return ProcessId(pid, f"{(boot or b'').decode().strip()} {since:.2f}")
    except psutil.Error:
        return None


def is_alive(known: ProcessId) -> bool:
    return identify(known.pid) == known


def in_session(session: int) -> list[ProcessId]:
    return _scan(
        lambda process: identify(process.pid) if os.getsid(process.pid) == session else None
    )


def working_in(folder: Path, marks: Collection[str], ours: Collection[ProcessId]) -> list[str]:
    """Describe each process that is in a folder or has a file open there.

    Those with one of `marks` are left out, and so are `ours` and their children.
    """
    left_out = _with_children(_processes(ours))

    def describe(process: "Process") -> str | None:
        paths = [process.cwd(), *(file.path for file in process.open_files())]
        if process in left_out or not any(f"{path}/".startswith(f"{folder}/") for path in paths):
            return None
        env = process.environ()
        # A git of ours is another command reading, as `team list` does.
        if env.get(MARK) in marks or runner.MARK in env or not _is_running(process):
            return None
        return f"{process.name()} (process {process.pid})"

    return _scan(describe)


def stop(prefix: str, home: Path, known: Collection[ProcessId] = ()) -> None:
    """End the known processes, each whose mark starts with `prefix`, and their children.

    They are asked first and killed after a grace period. `home` is their agent's.
    """
    stopped: set[Process] = set()
    for signals in ((signal.SIGTERM, signal.SIGHUP), (signal.SIGKILL,), (signal.SIGKILL,)):
        found = _matching_processes(prefix, home, known) | set(filter(_is_running, stopped))
        if not found:
            return
        stopped |= found
        for process in found:
            with suppress(psutil.Error):
                for number in signals:
                    process.send_signal(number)
        deadline = time.monotonic() + _GRACE
        while any(map(_is_running, found)) and time.monotonic() < deadline:
            time.sleep(0.02)
    if left := [process.pid for process in stopped if _is_running(process)]:
        raise FailedError("stop_failed", f"could not stop process {some(left)}", "End it yourself.")


def _matching_processes(prefix: str, home: Path, known: Collection[ProcessId]) -> set["Process"]:
    alive = _processes(known)
    sessions = set()
    for process in alive:
        with suppress(OSError):
            sessions.add(os.getsid(process.pid))

    def member(process: "Process") -> "Process | None":
        if os.getsid(process.pid) in sessions:
            return process
        env = process.environ()
        # A copy of the repo has agents with the same ids, at other homes. After a move, the home
        # that a process was started with is gone.
        started_in = env.get("AGENTHOME_HOME", "")
        is_here = started_in == str(home) or not os.path.exists(Path(started_in, identity.FILE))
        return process if env.get(MARK, "").startswith(prefix) and is_here else None

    found = _with_children([*alive, *_scan(member)])
    return {process for process in found if process.pid != os.getpid() and _is_running(process)}


def _processes(known: Iterable[ProcessId]) -> list["Process"]:
    found = []
    for one in filter(is_alive, known):
        with suppress(psutil.Error):
            found.append(psutil.Process(one.pid))
    return found


def _with_children(processes: Collection["Process"]) -> set["Process"]:
    found = set(processes)
    for process in processes:
        with suppress(psutil.Error):
            found.update(process.children(recursive=True))
    return found


def _scan(probe: Callable[["Process"], T | None]) -> list[T]:
    found = []
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):  # It has ended, or is another user's.
            if pid != os.getpid() and (result := probe(psutil.Process(pid))):
                found.append(result)
    return found


def _is_running(process: "Process") -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
