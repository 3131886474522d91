"""How a confined agent's own `agenthome` commands leave its sandbox.

They must write the team's records, and a coordinator's must start agents and move main. So the
command hands its arguments to the agent's supervisor, which runs it if the agent's role may. The
two talk through named pipes, since every sandbox allows those, and most forbid sockets.
"""

import json
import os
import select
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from agenthome.project.agent import Agent

VARIABLE = "AGENTHOME_RELAY"
CALLS = "calls"
"""The pipe that the supervisor reads. Each line names a folder beside it, which is one call."""
REQUEST = "request.json"
STREAMS = ("stdin", "stdout", "stderr")
STATUS = "status"
"""The pipe that gives the exit status. It gives an empty line if the supervisor declines."""

LOOK_SECONDS = 0.5
"""How often each side checks that the other is still there."""

_CHUNK = 1 << 16


def folder(agent: "Agent") -> Path:
    """It is outside the home and the store, so that no sandbox needs an exception inside those."""
    import platformdirs

    path = platformdirs.user_state_path("agenthome").resolve() / "relay" / agent.id
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


def has_reader(pipe: Path) -> bool:
    try:
        os.close(os.open(pipe, os.O_WRONLY | os.O_NONBLOCK))
    except OSError:
        return False
    return True


def call(top: str, arguments: list[str]) -> int | None:
    """Have the supervisor run a command. Returns its status, or None if it is to run here."""
    calls = Path(top, CALLS)
    if not (os.access(top, os.W_OK) and has_reader(calls)):
        return None
    with tempfile.TemporaryDirectory(dir=top, ignore_cleanup_errors=True) as name:
        here = Path(name)
        (here / REQUEST).write_text(json.dumps({"arguments": arguments, "cwd": os.getcwd()}))
        for pipe in (*STREAMS, STATUS):
            os.mkfifo(here / pipe)
        # With both ends open, neither side waits for the other to open a pipe.
        stdout, stderr, status = (os.open(here / p, os.O_RDWR) for p in (*STREAMS[1:], STATUS))
        # Only a command with `-` for a file reads its input. Any other must leave it to the shell.
        reads_input = any(word in ("-", "/dev/stdin") or word.endswith("=-") for word in arguments)
        threading.Thread(target=_send_input, args=(here, reads_input), daemon=True).start()
        calls.write_text(f"{here.name}\n")
        return _show_output({stdout: 1, stderr: 2}, status, calls)


def _send_input(here: Path, is_wanted: bool) -> None:
    with suppress(OSError), open(here / STREAMS[0], "wb") as pipe:
        while is_wanted and (chunk := os.read(0, _CHUNK)):
            pipe.write(chunk)


def _show_output(outputs: dict[int, int], status: int, calls: Path) -> int | None:
    while True:
        ready = select.select([*outputs, status], [], [], LOOK_SECONDS)[0]
        if pipe := next(filter(outputs.__contains__, ready), None):
            chunk = os.read(pipe, _CHUNK)
            try:
                with open(outputs[pipe], "wb", closefd=False) as stream:
                    stream.write(chunk)
            except BrokenPipeError:
                del outputs[pipe]  # The command then finds its own pipe closed.
                os.close(pipe)
        elif ready:
            answer = os.read(status, _CHUNK).strip()
            return int(answer) if answer else None
        elif not has_reader(calls):
            os.write(2, b"agenthome: this agent's supervisor ended before the command did\n")
            return 4
