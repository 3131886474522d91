"""Tasks, and verifying them."""

from dataclasses import dataclass
from pathlib import Path

from agenthome.errors import short_list


def what_failed(failures: tuple[str, ...], error_line: str) -> str:
    """Words for the failing tests of a command, or else for its error."""
    return f"{short_list(failures, 3)} failed" if failures else error_line


@dataclass(frozen=True)
class Done:
    """The signal that `task done` recorded."""

    agent: str
    task: str
    commit: str | None
    missing: tuple[str, ...]
    """What would fail verification now. The checks are not run for this."""


@dataclass(frozen=True)
class Waited:
    """Where the agents stood when `task wait` ended."""

    ok: bool
    delivered: tuple[str, ...]
    stopped: tuple[str, ...]
    """Those that were started, and exited without delivering."""
    pending: tuple[str, ...]
    blocked: tuple[str, ...] = ()
    """Those that ran `task block`."""


@dataclass(frozen=True)
class Blocked:
    """What `task block` recorded."""

    agent: str
    task: str
    reason: str


@dataclass(frozen=True)
class Finding:
    """One thing that verification looked at, apart from the checks."""

    subject: str
    ok: bool
    detail: str
    quoted: str = ""
    """Text from outside, such as a reviewer's."""


@dataclass(frozen=True)
class CheckRun:
    """One run of one of a task's checks."""

    command: str
    ok: bool
    status: int | None
    """None if it ran out of time."""
    seconds: float
    log: Path
    tail: tuple[str, ...]
    failures: tuple[str, ...] = ()
    """The names of the failing tests, sorted, and at most 20. Empty if its output names none."""
    error_line: str = ""
    """The line of its output that best says why it failed."""
    flaky: str | None = None
    """If it passed only the second time, how it failed the first."""

    @property
    def what_failed(self) -> str:
        return what_failed(self.failures, self.error_line)

    @property
    def summary(self) -> str:
        """For one that failed. A long command would bury what failed."""
        ending = "timed out" if self.status is None else f"exited with status {self.status}"
        command = self.command if len(self.command) <= 60 else f"{self.command[:59]}…"
        return f"`{command}` {ending}" + (f": {self.what_failed}" if self.what_failed else "")

    @property
    def result(self) -> str:
        ending = "timed out" if self.status is None else f"exit status {self.status}"
        return f"{ending} after {self.seconds:.1f} s"

    @property
    def last_output(self) -> str:
        return "\n".join(line[:1000] for line in self.tail[-20:])


@dataclass(frozen=True)
class Claim:
    """What the agent said with `task done`."""

    time: str
    commit: str | None
    note: str


@dataclass(frozen=True)
class Report:
    """Everything here was verified, except `claimed`, which is the agent's own word."""

    ok: bool
    agent: str
    task: str
    goal: str
    time: str
    branch: str | None
    start: str | None
    end: str | None
    changed: tuple[str, ...]
    uncommitted: tuple[str, ...]
    findings: tuple[Finding, ...]
    checks: tuple[CheckRun, ...]
    tools: dict[str, str]
    claimed: Claim | None
    path: Path
    """The report as Markdown. Its JSON file is in the same folder."""
    warnings: tuple[str, ...] = ()
    """Reasons to trust the checks less. They do not change the verdict."""

    @property
    def failures(self) -> list[str]:
        found = [f"{item.subject}: {item.detail}" for item in self.findings if not item.ok]
        return found + [f"{run.command}: {run.result}" for run in self.checks if not run.ok]

    @property
    def failed_output(self) -> str:
        """The end of what the failed checks printed."""
        return "\n".join(run.last_output for run in self.checks if not run.ok and run.last_output)
