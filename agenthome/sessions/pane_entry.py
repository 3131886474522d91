"""The first process in an agent's window. It reads a command from a file, and execs it.

A file is used because an environment passed through tmux would show in the process list, and would
be mixed with the tmux server's environment.

This process first waits until `team up` has recorded the launch. So if `team up` is killed, it
never leaves an untracked agent running.
"""

import json
import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

_TIMEOUT_SECONDS = 30


def _is_recorded(launch_file: Path) -> bool:
    with suppress(OSError, ValueError, KeyError):
        return bool(json.loads(launch_file.read_bytes())["process"]["pid"] == os.getpid())
    return False


def replace_process(argv: list[str], cwd: str, env: dict[str, str]) -> NoReturn:
    """Replace this process, so that stdin, signals and the exit status are the command's own."""
    os.chdir(cwd)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execvpe(argv[0], argv, {**env, "PWD": cwd})


def main(command_file: Path, launch_file: Path) -> None:
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    while not _is_recorded(launch_file):
        if time.monotonic() > deadline:
            sys.exit("agenthome: this launch was abandoned. Run `agenthome team up` again.")
        time.sleep(0.02)
    command = json.loads(command_file.read_bytes())
    command_file.unlink()
    set_by_tmux = ("TERM", "TMUX", "TMUX_PANE")
    terminal = {name: os.environ[name] for name in set_by_tmux if name in os.environ}
    try:
        replace_process(command["argv"], command["cwd"], command["env"] | terminal)
    except OSError as error:
        sys.exit(f"agenthome: cannot run {command['argv'][0]}: {error.strerror}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
