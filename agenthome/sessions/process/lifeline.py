"""Ending a command when the process that started it ends, even by SIGKILL.

A shell in a session of its own waits on a pipe that only we can write. If the pipe closes before
we have said that the command is over, the shell runs this module, which stops the command.
"""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from agenthome.guard.interpreter import python_command
from agenthome.sessions.process import tracking

_WAIT = 'read -r leader; read -r over || exec "$@" "$leader"'
_DISCARD = "exec 3<&0; cat <&3 &"


@contextmanager
def held(command_id: str, home: Path, output: int) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with the command's process id, once it has started.

    The shell keeps `output` open, or the command could not print while it cleans up.
    """
    with subprocess.Popen(
        ["/bin/sh", "-c", _WAIT, "sh", *python_command(__name__), command_id, home],
        cwd="/",
        env=_unmarked_environment(),
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        bufsize=0,
        pass_fds=[output],
        start_new_session=True,
    ) as shell:

        def say(word: object) -> None:
            assert shell.stdin
            with suppress(BrokenPipeError):  # Someone has killed the shell.
                shell.stdin.write(f"{word}\n".encode())

        yield say
        say("over")


def discard_rest(output: int) -> None:
    """Keep a pipe empty for as long as anything has it open, such as a daemon that outlives us."""
    subprocess.run(
        ["/bin/sh", "-c", _DISCARD],
        cwd="/",
        env=_unmarked_environment(),
        stdin=output,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


def stop(command_id: str, home: Path, leader: int | None) -> None:
    """Stop a command, and all that it has started."""
    known = tracking.in_session(leader) if leader else []
    tracking.terminate(command_id, home, known, tracking.COMMAND_VARIABLE)


def _unmarked_environment() -> dict[str, str]:
    """We may be an agent's process ourselves, and these shells must not be stopped as one."""
    marks = (tracking.MARK_VARIABLE, tracking.COMMAND_VARIABLE)
    return {name: value for name, value in os.environ.items() if name not in marks}


if __name__ == "__main__":
    stop(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]) if sys.argv[3] else None)
