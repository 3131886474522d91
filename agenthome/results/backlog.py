"""The backlog, and running it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from agenthome.results import Evidence
from agenthome.results.pull_request import PullRequest


@dataclass(frozen=True)
class ListedAttempt:
    """One worker's work on a task, or one reviewer's."""

    number: int
    """That of its first try. The workers of a race, and a try's reviewer, share a number."""
    agent: str
    role: Literal["worker", "reviewer"]
    state: str
    """One of the states of a task."""
    started: str
    ended: str | None = None
    reason: str | None = None
    report: Path | None = None
    """The latest verification report."""
    tokens: int | None = None
    cost_usd: float | None = None
    log: Path | None = None
    """What its window last showed."""
    fixes: int = 0
    """How often its work failed and came back to it. Each time used an attempt."""
    host: str | None = None
    revision: str | None = None
    """The commit that the agent started from."""
    denied: tuple[str, ...] = ()
    """The tool calls that its headless runs were refused, up to 20."""
    is_gone: bool = False
    """Whether its worker was given up, and has no archive to be restored from."""
    failures: tuple[str, ...] = ()
    """Why its work came back, each time."""
    conflicts: int = 0
    """How often it was given a conflict to resolve."""
    was_finished_by_run: bool = False
    """Whether the run had to commit or signal for it, even after a reminder."""


@dataclass(frozen=True)
class ListedTask:
    """A task of the backlog, or one that was assigned directly. Also exported as `Task`."""

    id: str
    goal: str
    state: str
    after: tuple[str, ...]
    agent: str | None
    attempts: int
    reason: str | None
    """Why it has failed, or what it waits for."""
    in_backlog: bool = True
    outputs: tuple[str, ...] = ()
    checks: tuple[str, ...] = ()
    allow: tuple[str, ...] | None = None
    profile: str | None = None
    race: int = 1
    cost_usd: float | None = None
    reports: Path | None = None
    """The folder that has the reports that it wrote."""
    pull_request: PullRequest | None = None
    history: tuple[ListedAttempt, ...] = ()
    waits_for: tuple[str, ...] = ()
    """Those in `after` that keep it queued."""
    commit: str | None = None
    """The commit of main that brought its work."""
    evidence: Evidence | None = None
    """None until its work has been through `land` or `submit`."""
    model: str | None = None
    flaky: tuple[str, ...] = ()
    """The checks that failed on its work, and then passed."""
    files: int | None = None
    """How many files its work changes. This and the lines are set once it is verified."""
    added: int | None = None
    removed: int | None = None


@dataclass(frozen=True)
class Need:
    """Something that waits for a person."""

    task: str | None
    """None if it is about the whole run."""
    what: str
    commands: tuple[str, ...]
    """The ways to deal with it, the likeliest first. A word in capitals is for you to fill in."""


@dataclass(frozen=True)
class RunReport:
    """What has happened in the last run, or since a time."""

    since: str | None
    """None if there has been no run, and so it has every task."""
    until: str | None
    """When the last run ended. None if it has not, or if a time was given."""
    needs: tuple[Need, ...]
    tasks: tuple[ListedTask, ...]
    """Those that were worked on in that time, and those that are still to do."""
    cost_usd: float | None
    tokens: int


@dataclass(frozen=True)
class RunSummary:
    """How a run ended."""

    ok: bool
    """Whether no task is left."""
    tasks: tuple[ListedTask, ...]
    """The whole backlog."""
    seconds: float
    cost_usd: float | None
    finished: tuple[str, ...] = ()
    """The ids of the tasks that this run finished."""
    left: tuple[str, ...] = ()
    tokens: int = 0
    needs: tuple[Need, ...] = ()
