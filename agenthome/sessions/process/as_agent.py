"""Running a command as an agent: with its environment, its sandbox, a log and a timeout."""

import os
import selectors
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from agenthome.project.agent import Agent
from agenthome.project.site import ProcessId
from agenthome.results.agents import Command
from agenthome.results.tasks import CheckRun, what_failed
from agenthome.sessions.confinement import sandbox
from agenthome.sessions.process import environment, lifeline, tracking
from agenthome.sessions.process.failures import Failures
from agenthome.sessions.process.output import Display, Lines, Log, Tail
from agenthome.sessions.runtimes import registry
from agenthome.util import files
from agenthome.util.commands import CommandRun

_LOOK_SECONDS = 0.1
# After a longer gap between two looks, the machine was asleep or this process was suspended.
_LONGEST_GAP_SECONDS = 1.0
_CHUNK_BYTES, _MOST_IN_A_PIPE = 1 << 16, 1 << 20


class LoggedRun(CommandRun):
    """A run whose output is in a log. Only the last lines are kept here."""

    tail: tuple[str, ...] = ()
    failures: tuple[str, ...] = ()
    error_line: str = ""
    left_running: tuple[ProcessId, ...] = ()

    @property
    def summary(self) -> str:
        what = what_failed(self.failures, self.error_line)
        return f"{self.ending}: {what}" if what else self.ending

    def as_check(self, script: str, log: Path) -> CheckRun:
        found = (self.tail, self.failures, self.error_line)
        return CheckRun(script, self.ok, self.status, round(self.seconds, 2), log, *found)


class _TimeAwake:
    """A stopwatch that must be read often, since it leaves out long gaps."""

    def __init__(self) -> None:
        self._seconds, self._last = 0.0, time.monotonic()

    def read(self) -> float:
        last, self._last = self._last, time.monotonic()
        self._seconds += min(self._last - last, _LONGEST_GAP_SECONDS)
        return self._seconds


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
    on_look: Callable[[], object] = lambda: None,
) -> LoggedRun:
    """Run a command until it exits. Secrets are masked in all that is kept or shown of its output.

    `on_look` is called several times a second, and can stop the command by raising an error.
    """
    clock, lines = _TimeAwake(), Lines(secrets_to_mask)
    tail, failures, display = Tail(), Failures(command.cwd), Display(on_line, clock.read)
    with Log(log) as log_file:

        def take(text: str) -> None:
            for reader in (log_file, tail, failures, display):
                reader.add(text)

        with _started(command, stdin) as (child, output):
            for chunk in _follow(child, output, lambda: clock.read() > timeout):
                if text := lines.completed_by(chunk):
                    take(text)
                on_look()
            status, seconds = child.poll(), clock.read()
        if text := lines.rest():
            take(text)
    display.finish(tail.lines)
    left_running = tuple(tracking.in_session(child.pid))
    ran = LoggedRun(status, seconds=seconds, tail=tail.lines, left_running=left_running)
    if ran.ok:
        return ran
    return ran.replace(failures=failures.names, error_line=failures.error_line(tail.lines))


@contextmanager
def _started(command: Command, stdin: bytes) -> Iterator[tuple[subprocess.Popen[bytes], BinaryIO]]:
    """The command's process and its output. It is stopped if it still runs when the block ends."""
    from tempfile import TemporaryFile

    command_id, home = files.random_hex(), Path(command.env["AGENTHOME_HOME"])
    reading, writing = os.pipe()
    with (
        open(reading, "rb", buffering=0) as output,
        open(writing, "wb") as childs_end,
        TemporaryFile() as given,
        lifeline.held(command_id, home, reading) as announce,
    ):
        os.pwrite(given.fileno(), stdin, 0)
        child = subprocess.Popen(
            command.argv,
            cwd=command.cwd,
            env={**command.env, tracking.COMMAND_VARIABLE: command_id},
            stdin=given if stdin else subprocess.DEVNULL,
            stdout=childs_end,
            stderr=childs_end,
            start_new_session=True,
        )
        try:
            announce(child.pid)
            childs_end.close()
            yield child, output
        finally:
            if not _is_readable(output, 0) or output.read(1):
                lifeline.discard_rest(reading)
            if child.poll() is None:
                lifeline.stop(command_id, home, child.pid)
                child.wait()


def _follow(
    child: subprocess.Popen[bytes], output: BinaryIO, is_late: Callable[[], bool]
) -> Iterator[bytes]:
    """What the command prints until it exits or is late, with an empty chunk for each pause."""
    while child.poll() is None and not is_late():
        if not _is_readable(output, _LOOK_SECONDS):
            yield b""
        elif chunk := output.read(_CHUNK_BYTES):
            yield chunk
        else:  # It has closed its output.
            with suppress(subprocess.TimeoutExpired):
                child.wait(_LOOK_SECONDS)
            yield b""
    left = _MOST_IN_A_PIPE  # A daemon may go on printing.
    while left > 0 and _is_readable(output, 0) and (chunk := output.read(_CHUNK_BYTES)):
        left -= len(chunk)
        yield chunk


def _is_readable(output: BinaryIO, within_seconds: float) -> bool:
    with selectors.DefaultSelector() as selector:
        selector.register(output, selectors.EVENT_READ)
        return bool(selector.select(within_seconds))
