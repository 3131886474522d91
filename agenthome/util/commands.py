"""`CommandRun`: how a program that we ran ended, and what it printed."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from agenthome.util.value import Value


class CommandRun(Value):
    status: int | None
    """None if it ran out of time."""
    raw: bytes = b""
    stderr: str = ""
    seconds: float = 0

    @property
    def ok(self) -> bool:
        return self.status == 0

    @property
    def text(self) -> str:
        return os.fsdecode(self.raw).removesuffix("\n")

    @property
    def lines(self) -> list[str]:
        return self.text.split("\n") if self.raw else []

    @property
    def fields(self) -> list[str]:
        """The output of a `-z` command."""
        return os.fsdecode(self.raw).split("\0")[:-1]

    @property
    def ending(self) -> str:
        if self.status is None:
            return f"timed out after {self.seconds:.0f} s"
        return f"exited with status {self.status}"

    @property
    def error_text(self) -> str:
        """What it said was wrong, on one line. Git's advice is left out, since we give our own."""
        lines = [line.strip() for line in self.stderr.splitlines() if not line.startswith("hint:")]
        # An older git gives several lines of advice after the cause, and does not mark them.
        cause = [line for line in lines[:-4] if line.startswith("fatal:")][-1:]
        return " ".join(cause + lines[-4:]) or f"it {self.ending}"


def run(
    argv: Sequence[str | Path],
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
) -> CommandRun:
    """Run a helper program with no input. One that cannot be started has status 127, as in sh."""
    try:
        done = subprocess.run(
            argv, cwd=cwd, env=env, input=b"", capture_output=True, timeout=timeout
        )
    except subprocess.TimeoutExpired as error:
        return CommandRun(None, seconds=error.timeout)
    except OSError as error:
        return CommandRun(127, stderr=f"{argv[0]}: {error.strerror}")
    return CommandRun(done.returncode, done.stdout, os.fsdecode(done.stderr))
