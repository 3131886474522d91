"""What `Team`'s methods return. The fields are the keys of each command's JSON."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

State = Literal["ready", "incomplete", "broken", "retired"]
Activity = Literal["starting", "working", "waiting", "idle", "stopped", "unknown"]


@dataclass(frozen=True)
class Agent:
    """An agent at one moment. A field that does not apply, or was not looked up, is None."""

    name: str
    state: State
    profile: str | None = None
    blueprint: str | None = None
    tracks_main: bool = False
    runtime: str | None = None
    sandbox: bool = False
    running: bool = False
    home: Path | None = None
    worktree: Path | None = None
    work_main: Path | None = None
    branch: str | None = None
    base: str | None = None
    port: int | None = None

    # Looked up by `Team.agents`.
    ahead: int | None = None
    behind: int | None = None
    changed: int | None = None
    task: str | None = None
    problem: str | None = None

    steps: tuple[str, ...] = ()
    """What the call did, or in a dry run would do. Empty if there was nothing to do."""

    # For a retired agent.
    archive: Path | None = None
    retired_at: str | None = None
    branch_kept: bool | None = None
    dropped: tuple[str, ...] = ()

    # For a live agent.
    activity: Activity | None = None
    activity_since: str | None = None
    activity_detail: str | None = None
    """Why it waits, is blocked, stopped or failed."""
    tokens: int | None = None
    cost_usd: float | None = None
    """This and `tokens` are totals over the agent's headless runs."""

    # Also looked up by `Team.agents`.
    goal: str | None = None
    needs_person: bool | None = None
    queued_messages: int | None = None


@dataclass(frozen=True)
class Reset:
    """What `lease reset` did, and how to get the attempt back."""

    agent: str
    base: str
    archive: Path
    commit: str | None
    """The commit that the branch was at before the reset."""
    recover: tuple[str, ...]
    """Shell commands that bring back the commits and the files."""


@dataclass(frozen=True)
class Collected:
    """An archive that `gc` looked at."""

    agent: str
    kind: str
    path: Path
    created: str
    size: int
    removed: bool
    """In a dry run, whether it would be removed."""


@dataclass(frozen=True)
class Command:
    """A command to run as an agent. Give these three to `subprocess`."""

    argv: tuple[str, ...]
    cwd: Path
    env: dict[str, str] = field(repr=False)


@dataclass(frozen=True)
class Task:
    """A task as it is stored."""

    id: str
    goal: str
    assigned: str
    outputs: dict[str, str]
    """Each output's digest when the task was assigned."""
    checks: tuple[str, ...]
    repo: Path | None
    branch: str | None
    revision: str | None
    """The worktree's HEAD when the task was assigned."""
    status: str = "assigned"
    """`assigned`, `verified`, `failed`, `landed` or `cancelled`."""
    judged: str | None = None
    """A digest of the outputs and the worktree as they were when last verified."""
    judged_signal: str | None = None
    """The time of the `task done` that was last verified."""
    agent: str | None = None
    agent_id: str | None = None
    """Tells that agent from a later one of the same name."""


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
class Sent:
    """What became of a message."""

    agent: str
    status: Literal["delivered", "queued"]
    path: Path
    """The message's file in the agent's home."""
    reason: str | None = None
    """Why it is queued."""


@dataclass(frozen=True)
class Finding:
    """One thing that verification looked at, apart from the checks."""

    subject: str
    ok: bool
    detail: str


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
        return "\n".join(run.last_output for run in self.checks if not run.ok)


@dataclass(frozen=True, order=True)
class Violation:
    """A path that breaks the lease, and why."""

    path: str
    reason: str


@dataclass(frozen=True)
class LeaseCheck:
    """The result of `lease check`."""

    agent: str | None
    base: str
    leased: bool
    """False for an agent with no lease file and no paths of its own."""
    violations: tuple[Violation, ...]

    @property
    def ok(self) -> bool:
        return not self.violations


@dataclass(frozen=True)
class Conflict:
    """Two agents, or an agent and main, whose work would conflict if merged."""

    between: tuple[str, str]
    paths: tuple[str, ...]


@dataclass(frozen=True)
class Merged:
    """What `sync` or `land` did to a branch. `before` and `after` are equal if it did nothing."""

    agent: str
    branch: str
    before: str
    after: str
    paths: tuple[str, ...] = ()


@dataclass(frozen=True)
class AccessCheck:
    """One of the questions that `access` asks of a remote."""

    name: str
    result: Literal["ok", "failed", "untested"]
    detail: str


@dataclass(frozen=True)
class Access:
    """What an agent can do with a remote."""

    agent: str
    remote: str
    checks: tuple[AccessCheck, ...]

    @property
    def ok(self) -> bool:
        return all(check.result != "failed" for check in self.checks)


@dataclass(frozen=True)
class Choice:
    """One setting that `init --detect` chose."""

    key: str
    value: str | tuple[str, ...]
    reason: str
    kept: bool = False
    """Whether the user had already set it. `value` is then the user's."""


@dataclass(frozen=True)
class Detected:
    """What `init --detect` found and wrote."""

    path: Path
    toolchains: tuple[str, ...]
    settings: tuple[Choice, ...]
    included: tuple[str, ...]
    """The files that it listed in a new `.worktreeinclude`."""


@dataclass(frozen=True)
class Trust:
    """The project's settings that need approval, and whether they have it."""

    settings: dict[str, str]
    """What needs approval, as JSON values under dotted keys."""
    digest: str
    trusted: bool


@dataclass(frozen=True)
class Problem:
    """Something that is wrong, with what to do about it."""

    agent: str | None
    code: str
    message: str
    remedy: str
    fixable: bool = False
    """Whether `doctor --fix` repairs it."""


@dataclass(frozen=True)
class Diagnosis:
    """The result of `doctor`."""

    problems: tuple[Problem, ...]
    fixed: tuple[Problem, ...] = ()
    notes: tuple[Problem, ...] = ()
    """Worth knowing, but not failures."""

    @property
    def ok(self) -> bool:
        return not self.problems


@dataclass(frozen=True)
class Profile:
    """One role in a blueprint."""

    id: str
    description: str
    tracks_main: bool
    instructions: str
    runtime: str | None = None
    sandbox: bool = False
    allowed_write: tuple[str, ...] | None = None
    files: dict[str, Path] = field(default_factory=dict)
    """The source of each skill file and artifact, by its path in a home."""
    not_applied: tuple[str, ...] = ()
    """The keys of a subagent file that have no effect, such as `tools`."""


@dataclass(frozen=True)
class Blueprint:
    """A set of roles, with how many agents of each `team create` adds."""

    name: str
    description: str
    path: Path
    roster: dict[str, int]
    profiles: dict[str, Profile]


@dataclass(frozen=True)
class Listing:
    """A row of `blueprint list`."""

    name: str
    source: str
    path: Path
    profiles: tuple[str, ...] = ()
    problem: str | None = None


@dataclass(frozen=True)
class LoggedEvent:
    """One change of state, from the event log."""

    time: str
    kind: str
    agent: str | None
    task: str | None
    message: str
