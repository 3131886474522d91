"""Agents, and what is saved of them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from agenthome.results import Activity
from agenthome.results.pull_request import PullRequest

State = Literal["ready", "incomplete", "broken", "retired"]


@dataclass(frozen=True)
class AgentSummary:
    """An agent at one moment, exported as `Agent`. A field that was not looked up is None."""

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
    pull_request: PullRequest | None = None
    """As `submit` or `pull` last saw it."""

    host: str | None = None
    """None for this machine. On a host, `worktree` is a path there, and `home` is a folder here."""
    resumed: bool = False
    """Whether `up` continued its conversation."""
    had_trouble: bool = False
    """Whether its last turn or launch failed, was interrupted, or was denied a command."""
    model: str | None = None
    """None if its runtime chooses."""
    lands_on: str | None = None
    """The branch that its work is for, if that is not main."""

    # Also looked up by `Team.agents`.
    files: int | None = None
    added: int | None = None
    removed: int | None = None
    """The files and lines of its work that have not landed, committed or not."""
    next_command: str | None = None
    """What a person would type next. None if there is only waiting to do."""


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
class Sent:
    """What became of a message."""

    agent: str
    status: Literal["delivered", "queued"]
    path: Path
    """The message's file in the agent's home."""
    reason: str | None = None
    """Why it is queued."""


@dataclass(frozen=True)
class LoggedEvent:
    """One change of state, from the event log."""

    time: str
    kind: str
    agent: str | None
    task: str | None
    message: str
