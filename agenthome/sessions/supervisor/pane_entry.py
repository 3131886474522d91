"""The first process in an agent's window. It reads its plan from a file, and then supervises.

A file is used because an environment passed through tmux would show in the process list, and would
be mixed with the tmux server's environment.

This process first waits until `team up` has recorded the launch. So if `team up` is killed, it
never leaves an untracked agent running.
"""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

from agenthome.errors import InputError
from agenthome.project.store import jsonfile
from agenthome.sessions.launch import Plan
from agenthome.sessions.supervisor.loop import Supervisor
from agenthome.sessions.window import Launch

_TIMEOUT_SECONDS = 30


def _wait_until_recorded(launch_file: Path) -> Launch | None:
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        with suppress(InputError):
            launch = jsonfile.load(launch_file, Launch)
            if launch and launch.process.pid == os.getpid():
                return launch
        time.sleep(0.02)
    return None


def main(plan_file: Path, launch_file: Path) -> int:
    launch = _wait_until_recorded(launch_file)
    plan = jsonfile.load(plan_file, Plan) if launch else None
    if launch is None or plan is None:
        sys.exit("agenthome: this launch was abandoned. Run `agenthome team up` again.")
    plan_file.unlink()
    os.chdir(os.sep)
    terminal = {
        name: os.environ[name] for name in ("TERM", "TMUX", "TMUX_PANE") if name in os.environ
    }
    os.environ.clear()
    os.environ.update(plan.lead_env)
    return Supervisor(plan, launch, terminal).run()


if __name__ == "__main__":
    sys.exit(main(*map(Path, sys.argv[1:])))
