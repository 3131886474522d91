"""Running the `agenthome` commands that a confined agent hands over. See `confinement/relay.py`."""

import json
import os
import shutil
import stat
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from agenthome.guard.interpreter import python_command
from agenthome.project.agent import Agent
from agenthome.sessions.confinement import relay
from agenthome.sessions.runtimes import allowed
from agenthome.util import parallel


@contextmanager
def serving(agent: Agent, env: dict[str, str]) -> Iterator[None]:
    """`env` is the agent's environment, without what a sandbox adds."""
    shutil.rmtree(relay.folder(agent))  # A killed supervisor leaves its pipes.
    top = relay.folder(agent)
    os.mkfifo(top / relay.CALLS)
    calls = open(os.open(top / relay.CALLS, os.O_RDWR), errors="replace")  # noqa: SIM115

    def listen() -> None:
        for line in calls:
            parallel.in_thread(_answer, agent, env, top / Path(line.strip()).name)

    parallel.in_thread(listen)
    try:
        yield
    finally:
        shutil.rmtree(top, ignore_errors=True)


def _answer(agent: Agent, env: dict[str, str], call: Path) -> None:
    with suppress(OSError), ExitStack() as stack:
        status = _open(stack, call / relay.STATUS, os.O_WRONLY | os.O_NONBLOCK)
        ending: int | str = ""
        with suppress(OSError, ValueError, LookupError, TypeError):
            request = json.loads((call / relay.REQUEST).read_bytes())
            if allowed.is_own_command(agent, request["arguments"]):
                ending = _run(stack, call, request["arguments"], request["cwd"], env)
        os.write(status, f"{ending}\n".encode())


def _open(stack: ExitStack, pipe: Path, mode: int) -> int:
    """The agent made it, so it could be a link to a file that the agent must not write."""
    descriptor = os.open(pipe, mode | os.O_NOFOLLOW)
    stack.callback(os.close, descriptor)
    if not stat.S_ISFIFO(os.fstat(descriptor).st_mode):
        raise OSError(f"{pipe} is not a pipe")
    os.set_blocking(descriptor, True)
    return descriptor


def _run(stack: ExitStack, call: Path, arguments: list[str], cwd: str, env: dict[str, str]) -> int:
    argv = [*python_command("agenthome"), *arguments]
    stdin = _open(stack, call / relay.STREAMS[0], os.O_RDONLY)
    stdout, stderr = (
        _open(stack, call / n, os.O_WRONLY | os.O_NONBLOCK) for n in relay.STREAMS[1:]
    )
    with subprocess.Popen(
        argv, cwd=cwd, env=env, stdin=stdin, stdout=stdout, stderr=stderr, start_new_session=True
    ) as child:
        waiting = parallel.in_thread(child.wait)
        waiting.join(relay.LOOK_SECONDS)
        while waiting.is_alive():
            if not relay.has_reader(call / relay.STATUS):  # The caller has gone, as at a timeout.
                child.terminate()
            waiting.join(relay.LOOK_SECONDS)
    return child.returncode if child.returncode >= 0 else 128 - child.returncode
