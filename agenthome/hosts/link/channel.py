"""Running a program that talks to a host, and noticing when the other end has gone silent."""

import os
import re
import selectors
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import IO

from agenthome.errors import InputError
from agenthome.util.commands import CommandRun
from agenthome.util.text import cut
from agenthome.util.value import Value

GREETING = "agenthome-has-arrived"
"""Every script prints this first. It proves the link, and ends whatever a login shell printed."""
_CHUNK = 1 << 16
# Empty lines, kubectl's own log, and the source lines of a traceback.
_NOISE = re.compile(r"\s*$|[EW]\d{4} \d\d:|command terminated with exit code|  ")


class Timeouts(Value):
    to_connect: float
    in_silence: float
    in_all: float = float("inf")


TIMEOUTS = Timeouts(to_connect=20, in_silence=20)


class ScriptRun(CommandRun):
    """Its `stderr` is one line, which says why it failed."""

    arrived: bool = False
    """Whether it was seen to start. If not, it was given none of its input."""


def run(
    argv: Sequence[str],
    stdin: Iterable[bytes],
    timeouts: Timeouts,
    on_output: Callable[[bytes], object] | None = None,
    greeting: str = f"{GREETING}\n",
) -> ScriptRun:
    """What is printed after the greeting goes to `on_output`, or else into the result."""
    output, arrived, status = bytearray(), False, None
    # A file, since ssh's shared connection keeps its stderr open after the command has ended.
    with tempfile.TemporaryFile() as stderr, _start(argv, stderr) as child:
        started = last_sign = time.monotonic()
        try:
            for chunk in _exchange(child, iter(stdin), greeting.encode()):
                if chunk is not None:
                    (on_output or output.extend)(chunk)
                    arrived, last_sign = True, time.monotonic()
                now = time.monotonic()
                limit = timeouts.in_silence if arrived else timeouts.to_connect
                if now - last_sign > limit or now - started > timeouts.in_all:
                    break
            else:
                with suppress(subprocess.TimeoutExpired):
                    status = child.wait(timeouts.in_silence)
        finally:
            if child.returncode is None:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(child.pid, signal.SIGKILL)
        why = _last_words(stderr) or f"{argv[0]} exited with status {status}"
    if status is None:
        why = f"no answer for {time.monotonic() - last_sign:.0f} s"
    return ScriptRun(status, bytes(output), why, arrived=arrived)


def run_here(argv: Sequence[str], timeout: float, stdin: bytes = b"") -> CommandRun:
    """Run a host's client for its own sake, as in `kubectl get`."""
    return run(argv, [stdin], Timeouts(timeout, timeout, timeout), greeting="")


def _last_words(stderr: IO[bytes]) -> str:
    stderr.seek(max(0, stderr.seek(0, os.SEEK_END) - _CHUNK))
    lines = os.fsdecode(stderr.read()).splitlines()
    telling = [line.strip() for line in lines if not _NOISE.match(line)]
    return cut(" ".join(dict.fromkeys(telling[-2:])), 600).rstrip(".")


def _start(argv: Sequence[str], stderr: IO[bytes]) -> subprocess.Popen[bytes]:
    """It gets no terminal, so that ssh cannot prompt."""
    pipe = subprocess.PIPE
    try:
        return subprocess.Popen(
            argv, stdin=pipe, stdout=pipe, stderr=stderr, bufsize=0, start_new_session=True
        )
    except FileNotFoundError:
        message = f"{argv[0]} was not found on this machine"
        raise InputError("program_missing", message, "Install it, and put it on PATH.") from None


def _exchange(
    child: subprocess.Popen[bytes], stdin: Iterator[bytes], greeting: bytes
) -> Iterator[bytes | None]:
    """Feed the child from its greeting until its output ends.

    Yields output, b"" for any other sign of life, or None if there is none.
    """
    assert child.stdin and child.stdout
    os.set_blocking(child.stdin.fileno(), False)
    before, unsent = b"", memoryview(b"")
    with selectors.DefaultSelector() as selector:
        selector.register(child.stdout, selectors.EVENT_READ)
        while (start := before.find(greeting)) < 0:
            yield None
            if selector.select(0.2):
                if not (chunk := child.stdout.read(_CHUNK)):
                    return
                before += chunk
        yield before[start + len(greeting) :]
        selector.register(child.stdin, selectors.EVENT_WRITE)
        while True:
            ready = [key.fileobj for key, _ in selector.select(0.2)]
            if child.stdout in ready:
                if not (chunk := child.stdout.read(_CHUNK)):
                    return
                yield chunk
            elif ready:
                try:
                    unsent = unsent or memoryview(next(stdin))
                    unsent = unsent[child.stdin.write(unsent) or 0 :]
                except (StopIteration, BrokenPipeError):
                    selector.unregister(child.stdin)
                    child.stdin.close()
                yield b""
            else:
                yield None
