"""The processes that are working in a folder which is about to be moved or removed."""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from agenthome.agents.workspace import home
from agenthome.git import runner
from agenthome.project.agent import Agent
from agenthome.project.site import ProcessId
from agenthome.sessions import window
from agenthome.sessions.process import project_hooks, tracking

if TYPE_CHECKING:
    from psutil import Process


def of_home(agent: Agent) -> list[str]:
    """Its running session does not count, nor do its hooks, because retiring stops those."""
    purposes, known = [*project_hooks.NAMES], tracking.recorded(agent, *project_hooks.NAMES)
    if window.session(agent).is_running:
        purposes.append(window.PURPOSE)
    if launch := window.last_launch(agent):
        known.append(launch.process)
    marks = [tracking.mark(agent, purpose) for purpose in purposes]
    return of(agent.home, marks, known) if home.belongs_to_agent(agent) else []


def of(folder: Path, marks: Collection[str] = (), known: Collection[ProcessId] = ()) -> list[str]:
    """Describe each process that is in the folder, or has a file open there.

    The shell that this command was typed in does not count. Nor do the processes that have one of
    `marks`, or the `known` ones and their children.
    """
    import psutil

    skipped, found = _own_command_line(), []
    for pid in (process.pid for process in known if tracking.is_alive(process)):
        with suppress(psutil.Error):
            skipped |= {pid, *(child.pid for child in psutil.Process(pid).children(recursive=True))}
    for pid in sorted(set(psutil.pids()) - skipped):
        with suppress(psutil.Error, OSError):  # The process has exited, or is another user's.
            process = psutil.Process(pid)
            if _is_working_in(process, folder, marks):
                found.append(f"{process.name()} (process {pid})")
    return found


def _is_working_in(process: "Process", folder: Path, marks: Collection[str]) -> bool:
    paths = [process.cwd(), *(file.path for file in process.open_files())]
    if not any(f"{path}/".startswith(f"{folder}/") for path in paths):
        return False
    env = process.environ()
    is_only_reading = runner.OWN_GIT_VARIABLE in env  # Such as the git of a `team list`.
    if is_only_reading or env.get(tracking.MARK_VARIABLE) in marks:
        return False
    return tracking.identify(process.pid) is not None


def _own_command_line() -> set[int]:
    """This process, the shells above it, and the rest of its pipeline.

    A runtime gives each of its commands a session of their own, so it is not among these.
    """
    import psutil

    own, pids = psutil.Process(), {os.getpid()}
    with suppress(psutil.Error, OSError):
        while (parent := own.parent()) and os.getsid(parent.pid) == os.getsid(0):
            pids.add(parent.pid)
            for sibling in parent.children():
                with suppress(psutil.Error, OSError):
                    is_same_job = os.getpgid(sibling.pid) == os.getpgid(own.pid)
                    if is_same_job and sibling.create_time() >= own.create_time():
                        pids.add(sibling.pid)
            own = parent
    return pids
