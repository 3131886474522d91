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
from agenthome.util.text import cut
from agenthome.util.value import Value

GREETING = "agenthome-has-arrived"
"""Every script prints this first. It proves the link, and ends whatever a login shell printed."""
_CHUNK = 1 << 16
# Empty lines, kubectl's own log, and the source lines of a traceback.
_NOISE = re.compile(r"\s*$|[EW]\d{4} \d\d:|command terminated with exit code|  ")


class Patience(Value):
    to_connect: float = 20
    in_silence: float = 20
    in_all: float = float("inf")


class Ended(Value):
    status: int | None
    """None if it ran out of time."""
    arrived: bool
    """Whether the script was seen to start. If not, it was given none of its input."""
    error: str


class Output(Value):
    """What a program on this machine printed, such as `kubectl get`."""

    ok: bool
    text: str
    error: str


def ask(argv: Sequence[str], timeout: float, stdin: bytes = b"") -> Output:
    chunks: list[bytes] = []
    ended = _run(argv, [stdin], chunks.append, Patience(timeout, timeout, timeout), b"")
    return Output(ended.status == 0, os.fsdecode(b"".join(chunks)).strip(), ended.error)


def run(
    argv: Sequence[str],
    stdin: Iterable[bytes],
    on_output: Callable[[bytes], object],
    patience: Patience,
) -> Ended:
    """Run a script on a host. `on_output` gets what it prints after the greeting."""
    return _run(argv, stdin, on_output, patience, f"{GREETING}\n".encode())


def _run(
    argv: Sequence[str],
    stdin: Iterable[bytes],
    on_output: Callable[[bytes], object],
    patience: Patience,
    greeting: bytes,
) -> Ended:
    # A file, since ssh's shared connection keeps its stderr open after the command has ended.
    with tempfile.TemporaryFile() as stderr, _start(argv, stderr) as child:
        arrived, status = not greeting, None
        started = last_sign = time.monotonic()
        try:
            for chunk in _exchange(child, iter(stdin), greeting):
                if chunk:
                    on_output(chunk)
                now = time.monotonic()
                if chunk is not None:
                    arrived, last_sign = True, now
                limit = patience.in_silence if arrived else patience.to_connect
                if now - last_sign > limit or now - started > patience.in_all:
                    break
            else:
                with suppress(subprocess.TimeoutExpired):
                    status = child.wait(patience.in_silence)
        finally:
            if child.returncode is None:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(child.pid, signal.SIGKILL)
        if status is None:
            return Ended(None, arrived, f"no answer for {time.monotonic() - last_sign:.0f} s")
        stderr.seek(max(0, stderr.seek(0, os.SEEK_END) - _CHUNK))
        said = _last_words(os.fsdecode(stderr.read()))
        return Ended(status, arrived, said or f"{argv[0]} exited with status {status}")


def _last_words(stderr: str) -> str:
    lines = [line.strip() for line in stderr.splitlines() if not _NOISE.match(line)]
    return cut(" ".join(dict.fromkeys(lines[-2:])), 600).rstrip(".")


def _start(argv: Sequence[str], stderr: IO[bytes]) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(
            argv,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            bufsize=0,
            start_new_session=True,  # With no terminal, ssh cannot prompt.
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
