"""The first process in an agent's window. It reads its launch from a file, and then supervises.

A file is used because an environment passed through tmux would show in the process list, and would
be mixed with the tmux server's environment.

This process first waits until `team up` has recorded the window. So if `team up` is killed, it
never leaves an untracked agent running.
"""

import os
import sys
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.sessions import tmux
from agenthome.sessions.confinement import mount_points
from agenthome.sessions.supervisor import relayed
from agenthome.sessions.supervisor.loop import Supervisor
from agenthome.sessions.window import LAUNCH, WINDOW, Window
from agenthome.util import parallel

_TIMEOUT_SECONDS = 30
_TERMINAL_VARIABLES = ("TERM", "TMUX", "TMUX_PANE")


def _own_window(state_folder: Path) -> Window | None:
    window = WINDOW.load(state_folder)
    return window if window and window.process.pid == os.getpid() else None


def _close_own_window() -> None:
    """No record names it, so nothing else ever would."""
    socket = os.environ.get("TMUX", "").rsplit(",", 2)[0]
    if socket and (pane := os.environ.get("TMUX_PANE")):
        tmux.close(tmux.PaneId(socket, pane, os.getpid()))


def main(home: Path, state_folder: Path) -> int:
    parallel.wait_for(
        lambda: _own_window(state_folder) or not LAUNCH.path(home).exists(), _TIMEOUT_SECONDS
    )
    window, launch = _own_window(state_folder), LAUNCH.load(home)
    if window is None:
        _close_own_window()
    if window is None or launch is None:
        sys.exit("agenthome: this launch was abandoned. Run `agenthome team up` again.")
    LAUNCH.delete(home)
    os.chdir(os.sep)
    terminal = {name: value for name, value in os.environ.items() if name in _TERMINAL_VARIABLES}
    os.environ.clear()
    os.environ.update(launch.lead_env)
    time.tzset()  # The runtime names times in the lead's zone, which may not be that of tmux.
    agent = Agent(Context(launch.place), launch.record)
    with ExitStack() as stack:
        if launch.relay_env:
            stack.enter_context(relayed.serving(agent, launch.relay_env | terminal))
        if launch.confined_by == "runtime" and not launch.has_git_view:
            free_lock = partial(mount_points.free_config_lock, agent)
            stack.enter_context(parallel.repeating(free_lock, mount_points.LOOK_SECONDS))
        return Supervisor(launch, window, terminal).run()


if __name__ == "__main__":
    sys.exit(main(*map(Path, sys.argv[1:])))
