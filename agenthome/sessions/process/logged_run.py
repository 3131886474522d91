"""Running a command until it exits, with a log, a timeout and live output."""

import os
import subprocess
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from agenthome.errors import without_credentials
from agenthome.project.store import secrets
from agenthome.results.agents import Command
from agenthome.sessions.process import tracking
from agenthome.util import files, text
from agenthome.util.value import Value


class Outcome(Value):
    status: int | None
    """None if the command timed out."""
    tail: tuple[str, ...]
    seconds: float
    left_running: tuple[tracking.ProcessId, ...] = ()

    @property
    def ok(self) -> bool:
        return self.status == 0

    @property
    def ending(self) -> str:
        if self.status is None:
            return f"timed out after {self.seconds:.0f} s"
        return f"exited with status {self.status}"

    @property
    def summary(self) -> str:
        last = next((line.strip() for line in reversed(self.tail) if line.strip()), None)
        return f"{self.ending}: {last:.200}" if last else self.ending


def run(
    command: Command,
    timeout: float,
    secrets_to_mask: Mapping[str, str],
    log: Path | None = None,
    on_line: Callable[[str], object] = lambda line: None,
    stdin: bytes = b"",
) -> Outcome:
    """Secrets are masked everywhere that the output goes: the log, the tail and `on_line`."""
    started, tail = time.monotonic(), deque[str](maxlen=40)
    with ExitStack() as stack:
        # A file, not a pipe: a daemon that the command leaves behind may keep writing to it.
        output = stack.enter_context(tempfile.TemporaryFile())
        given = stack.enter_context(tempfile.TemporaryFile())
        os.pwrite(given.fileno(), stdin, 0)
        if log:
            files.write(log, "", 0o600)
        log_file = stack.enter_context(open(log or os.devnull, "ab", buffering=0))
        child = subprocess.Popen(
            command.argv,
            cwd=command.cwd,
            env=command.env,
            stdin=given if stdin else subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            for raw in _follow(child, output.fileno(), started + timeout):
                plain = text.uncoloured(os.fsdecode(raw))
                line = without_credentials(secrets.mask(plain, secrets_to_mask))
                log_file.write(files.as_bytes(line + "\n"))
                tail.append(line)
                on_line(line)
        finally:
            status = child.poll()
            if status is None:
                home, leader = Path(command.env["AGENTHOME_HOME"]), tracking.identify(child.pid)
                tracking.stop(command.env[tracking.MARK_VARIABLE], home, [leader] if leader else [])
                child.wait()
    seconds = time.monotonic() - started
    return Outcome(status, tuple(tail), seconds, tuple(tracking.in_session(child.pid)))


def _follow(child: subprocess.Popen[bytes], output: int, deadline: float) -> Iterator[bytes]:
    position, partial_line, finished = 0, b"", False
    while not finished:
        with suppress(subprocess.TimeoutExpired):
            child.wait(0.1)
        finished = child.returncode is not None or time.monotonic() > deadline
        size = os.fstat(output).st_size
        if time.monotonic() > deadline:  # The command may print faster than we can read.
            size = min(size, position + (1 << 20))
        while position < size:
            chunk = os.pread(output, 1 << 16, position)
            position += len(chunk) or size
            *lines, partial_line = (partial_line + chunk).split(b"\n")
            yield from (line.rstrip(b"\r") for line in lines)
    if partial_line:
        yield partial_line
