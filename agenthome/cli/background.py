"""Running one call of `Team` in a process of its own, for the dashboard and the MCP server.

A thread could not be cancelled. This process can: when its stdin closes, it gives itself and its
children a Ctrl-C, which every command is safe against. That also happens if the parent is killed.
It has no terminal, so nothing that it starts can draw on the dashboard or ask for a password.
"""

import asyncio
import os
import pickle
import signal
import subprocess
import threading
import traceback
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import IO, Concatenate, ParamSpec, TypeVar, cast

from agenthome.errors import AgenthomeError, FailedError, disk_errors
from agenthome.guard.interpreter import python_command
from agenthome.results.progress import Event
from agenthome.team import Team
from agenthome.util import parallel

P = ParamSpec("P")
T = TypeVar("T")


async def call(
    folder: str,
    on_progress: Callable[[Event], Awaitable[None]],
    work: Callable[Concatenate[Team, P], T],
    *args: P.args,
    **kwargs: P.kwargs,
) -> T:
    """Call `work` with the team that is found from `folder`. It and its arguments are pickled."""
    loop, messages = asyncio.get_running_loop(), asyncio.Queue[object]()
    with disk_errors():
        child = subprocess.Popen(
            python_command("agenthome.cli.background"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
    requests, answers = cast(IO[bytes], child.stdin), cast(IO[bytes], child.stdout)

    def deliver(message: object) -> None:
        with suppress(RuntimeError):  # The program is ending.
            loop.call_soon_threadsafe(messages.put_nowait, message)

    def listen() -> None:
        why = "the command was ended before it finished"
        outcome: object = FailedError("killed", why, "Run it again.")
        with answers, suppress(EOFError, pickle.UnpicklingError):
            while isinstance(message := pickle.load(answers), Event):
                deliver(message)
            outcome = message
        child.wait()
        deliver(outcome)

    parallel.in_thread(listen)
    try:
        with suppress(BrokenPipeError):
            pickle.dump((folder, work, args, kwargs), requests)
            requests.flush()
        while isinstance(message := await messages.get(), Event):
            await on_progress(message)
    finally:
        with suppress(BrokenPipeError):
            requests.close()
    if isinstance(message, AgenthomeError):
        raise message
    return cast(T, message)


def _serve() -> None:
    # Move both pipes aside, so that no program that the call starts inherits them.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    for standard in (0, 1):
        os.dup2(os.open(os.devnull, os.O_RDWR), standard)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # The parent may be ignoring it.
    writing = threading.Lock()

    def send(message: object) -> None:
        with writing, suppress(BrokenPipeError):
            answers.write(pickle.dumps(message))
            answers.flush()

    def interrupt_when_closed() -> None:
        os.read(requests.fileno(), 1)
        os.killpg(0, signal.SIGINT)

    folder, work, args, kwargs = pickle.load(requests)
    parallel.in_thread(interrupt_when_closed)
    try:
        send(work(Team.open(folder, progress=send), *args, **kwargs))
    except AgenthomeError as error:
        send(error)
    except Exception as error:
        hint = "This is a fault in agenthome. Run the same command in a shell to see where."
        send(FailedError("crashed", traceback.format_exception_only(error)[-1].strip(), hint))


if __name__ == "__main__":
    _serve()
