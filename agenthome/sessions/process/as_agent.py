"""Running a command as an agent: with its environment, its sandbox, a log and a timeout."""

import os
import subprocess
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from agenthome.errors import without_credentials
from agenthome.project.agent import Agent
from agenthome.project.site import ProcessId
from agenthome.project.store import secrets
from agenthome.results.agents import Command
from agenthome.results.tasks import CheckRun
from agenthome.sessions.confinement import sandbox
from agenthome.sessions.process import environment, tracking
from agenthome.sessions.runtimes import registry
from agenthome.util import files, text
from agenthome.util.commands import CommandRun


class LoggedRun(CommandRun):
    """A run whose output is in a log. Only the last lines are kept here."""

    tail: tuple[str, ...] = ()
    failures: tuple[str, ...] = ()
    left_running: tuple[ProcessId, ...] = ()

    @property
    def summary(self) -> str:
        last = next((line.strip() for line in reversed(self.tail) if line.strip()), None)
        return f"{self.ending}: {last:.200}" if last else self.ending

    def as_check(self, script: str, log: Path) -> CheckRun:
        seconds = round(self.seconds, 2)
        return CheckRun(script, self.ok, self.status, seconds, log, self.tail, self.failures)


def as_agent(agent: Agent, argv: Sequence[str], purpose: str) -> Command:
    runtime = registry.get(agent.context, agent.record.runtime)
    cwd = agent.worktree if agent.has_worktree else agent.home
    command = Command(tuple(argv), cwd, environment.for_agent(agent, purpose, runtime.env))
    if agent.record.sandbox:
        return sandbox.around_runtime(agent, runtime, command)
    if purpose == "check" and sandbox.holds_code_of(agent):
        return sandbox.around_check(agent, command)
    return command


def run(
    command: Command,
    timeout: float,
    secrets_to_mask: Mapping[str, str],
    log: Path | None = None,
    on_line: Callable[[str], object] = lambda line: None,
    stdin: bytes = b"",
) -> LoggedRun:
    """Run a command until it exits. Secrets are masked in the log, the tail and `on_line`."""
    from tempfile import TemporaryFile

    started, tail = time.monotonic(), deque[str](maxlen=40)
    if log:
        files.write(log, "", 0o600)
    # Files, not pipes: a daemon that the command leaves behind may keep writing to its output.
    with (
        TemporaryFile() as output,
        TemporaryFile() as given,
        open(log or os.devnull, "ab", buffering=0) as log_file,
    ):
        os.pwrite(given.fileno(), stdin, 0)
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
                mark = command.env[tracking.MARK_VARIABLE]
                tracking.terminate(mark, home, [leader] if leader else [])
                child.wait()
    seconds = time.monotonic() - started
    left_running = tuple(tracking.in_session(child.pid))
    return LoggedRun(status, seconds=seconds, tail=tuple(tail), left_running=left_running)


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
