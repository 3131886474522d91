"""The first process in an agent's window: it reads its command from a file, and becomes it.

Through tmux, the environment would show in the process list and be mixed with the server's own.
It waits until the launch is on record, so a killed `team up` leaves no agent that nobody knows of.
"""

import json
import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

_PATIENCE = 30


def _is_recorded(launch: Path) -> bool:
    with suppress(OSError, ValueError, KeyError):
        return bool(json.loads(launch.read_bytes())["process"]["pid"] == os.getpid())
    return False


def replace_process(argv: list[str], cwd: str, env: dict[str, str]) -> NoReturn:
    """Replace this process, so that stdin, signals and the exit status are the command's own."""
    os.chdir(cwd)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execvpe(argv[0], argv, {**env, "PWD": cwd})


def main(order: Path, launch: Path) -> None:
    deadline = time.monotonic() + _PATIENCE
    while not _is_recorded(launch):
        if time.monotonic() > deadline:
            sys.exit("agenthome: this launch was abandoned")
        time.sleep(0.02)
    command = json.loads(order.read_bytes())
    order.unlink()
    terminal = {
        name: os.environ[name] for name in ("TERM", "TMUX", "TMUX_PANE") if name in os.environ
    }
    try:
        replace_process(command["argv"], command["cwd"], command["env"] | terminal)
    except OSError as error:
        sys.exit(f"agenthome: cannot run {command['argv'][0]}: {error.strerror}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
