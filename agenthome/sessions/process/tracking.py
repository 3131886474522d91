"""Finding and stopping an agent's processes.

We can usually find them by the mark in their environment. But macOS hides the environment of its
system programs, and a daemon can clear its own. So we also record which processes are still running
when a hook or a check ends.
"""

import os
import signal
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from agenthome.errors import FailedError, short_list
from agenthome.project.agent import Agent
from agenthome.project.site import ProcessId
from agenthome.project.store import identity, records
from agenthome.project.store.stored import Stored
from agenthome.util import files, parallel

if TYPE_CHECKING:
    from psutil import Process

# The environment variable that marks an agent's processes. Children inherit it, so it also
# identifies a daemon that has left its parent and its session.
MARK_VARIABLE = "AGENTHOME_RUN"
# This one differs for each run of a command, so that stopping one run spares the next.
COMMAND_VARIABLE = "AGENTHOME_COMMAND"
WINDOW_FILE = "launch.json"

_GRACE_SECONDS = 5.0

T = TypeVar("T")


# If this is damaged, the mark still finds most of them.
DAEMONS = Stored("daemons.json", dict[str, tuple[ProcessId, ...]], None, field="by_purpose")


def mark(agent: Agent, purpose: str = "") -> str:
    return f"{agent.id}:{purpose}"


def remember(agent: Agent, purpose: str, running: tuple[ProcessId, ...]) -> None:
    if running:
        stored = DAEMONS.load(agent.state_folder) or {}
        DAEMONS.save(agent.state_folder, stored | {purpose: running})


def recorded(agent: Agent, *purposes: str) -> list[ProcessId]:
    """The recorded daemons for these purposes. If no purpose is given, all of them."""
    stored = DAEMONS.load(agent.state_folder) or {}
    return [daemon for purpose in purposes or stored for daemon in stored.get(purpose, ())]


def stop(agent: Agent, purpose: str = "") -> None:
    """Stop the agent's processes for this purpose. If no purpose is given, stop all of them."""
    if not belongs_to_another_team(agent):
        terminate(mark(agent, purpose), agent.home, recorded(agent, *filter(None, [purpose])))


def forget(agent: Agent) -> None:
    """Delete the records of the agent's processes, without stopping the processes."""
    DAEMONS.delete(agent.state_folder)
    (agent.state_folder / WINDOW_FILE).unlink(missing_ok=True)


def belongs_to_another_team(agent: Agent) -> bool:
    """Whether this agent came with a copy of the repo, and points to the original's home."""
    owner = identity.read(agent.home)
    if owner is None or owner.id != agent.id:
        return False
    # After a move, a running supervisor can make an empty store at the old path.
    return owner.store != agent.store and records.exists(owner.store, agent.name)


def identify(pid: int) -> ProcessId | None:
    import psutil

    try:
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            return None
        # `create_time` shifts when the clock is set, on Linux and on macOS. The time by which
        # psutil itself tells processes apart does not. On Linux that counts from the boot.
        _, started = process._ident  # type: ignore[attr-defined]
        if started is None:  # It was a zombie just now, or is hidden from us.
            return None
        boot = files.read(Path("/proc/sys/kernel/random/boot_id"))
        return ProcessId(pid, f"{(boot or b'').decode().strip()} {started:.2f}")
    except psutil.Error:
        return None


def is_alive(known: ProcessId) -> bool:
    return identify(known.pid) == known


def environment_of(known: ProcessId) -> dict[str, str]:
    import psutil

    with suppress(psutil.Error):
        return next((process.environ() for process in _processes([known])), {})
    return {}


def in_session(session: int) -> list[ProcessId]:
    def identify_member(process: "Process") -> ProcessId | None:
        return identify(process.pid) if os.getsid(process.pid) == session else None

    return _scan(identify_member)


def terminate(
    prefix: str, home: Path, known: Collection[ProcessId], variable: str = MARK_VARIABLE
) -> None:
    """Stop the known processes, those whose mark starts with `prefix`, and all their children.

    They get SIGTERM and SIGHUP first, and SIGKILL after a grace period. `home` is the home of the
    agent that they belong to.
    """
    import psutil

    signalled: set[Process] = set()
    for signals in ((signal.SIGTERM, signal.SIGHUP), (signal.SIGKILL,), (signal.SIGKILL,)):
        targets = _matching_processes(variable, prefix, home, known)
        targets.update(filter(_is_running, signalled))
        if not targets:
            return
        signalled.update(targets)
        # Parents go first. If its child died first, a script could exit without running its trap.
        for process in sorted(targets, key=_depth):
            with suppress(psutil.Error):
                for number in signals:
                    process.send_signal(number)
        parallel.wait_for(lambda: not any(map(_is_running, signalled)), _GRACE_SECONDS)
    if survivors := [process.pid for process in signalled if _is_running(process)]:
        hint = "Kill it yourself, then run the same command again."
        raise FailedError("stop_failed", f"could not stop process {short_list(survivors)}", hint)


def _matching_processes(
    variable: str, prefix: str, home: Path, known: Collection[ProcessId]
) -> set["Process"]:
    alive = _processes(known)
    sessions = set()
    for process in alive:
        with suppress(OSError):
            sessions.add(os.getsid(process.pid))

    def member(process: "Process") -> "Process | None":
        if os.getsid(process.pid) in sessions:
            return process
        env = process.environ()
        # A copy of the repo has agents with the same ids but other homes, so check the home too.
        # If the process's home no longer exists, the repo was moved, and the process still counts.
        started_in = env.get("AGENTHOME_HOME", "")
        is_here = started_in == str(home) or not os.path.exists(Path(started_in, identity.FILE))
        return process if env.get(variable, "").startswith(prefix) and is_here else None

    matches = _with_children([*alive, *_scan(member)])
    return {process for process in matches if process.pid != os.getpid() and _is_running(process)}


def _processes(known: Iterable[ProcessId]) -> list["Process"]:
    import psutil

    processes = []
    for process_id in filter(is_alive, known):
        with suppress(psutil.Error):
            processes.append(psutil.Process(process_id.pid))
    return processes


def _with_children(processes: Collection["Process"]) -> set["Process"]:
    import psutil

    results = set(processes)
    for process in processes:
        with suppress(psutil.Error):
            results.update(process.children(recursive=True))
    return results


def _depth(process: "Process") -> int:
    import psutil

    with suppress(psutil.Error):
        return len(process.parents())
    return 0


def _scan(probe: Callable[["Process"], T | None]) -> list[T]:
    import psutil

    results = []
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):  # The process has exited, or is another user's.
            if pid != os.getpid() and (result := probe(psutil.Process(pid))):
                results.append(result)
    return results


def _is_running(process: "Process") -> bool:
    import psutil

    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
