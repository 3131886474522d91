"""A task in the backlog, with its attempts. Nothing here touches the disk."""

from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import Literal

from agenthome.results.remotes import PullRequest
from agenthome.runtimes.usage import Usage


class Stage(StrEnum):
    """How far one attempt has got."""

    STARTING = "starting"
    WORKING = "working"
    PAUSED = "paused"
    """The model's provider is down, or has asked us to slow down."""
    VERIFIED = "verified"
    BLOCKED = "blocked"
    SUBMITTED = "submitted"
    WAITING = "waiting"
    """It was blocked or submitted, has work to do again, and waits for a free place."""
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"

    @property
    def is_over(self) -> bool:
        return self in (Stage.DONE, Stage.FAILED, Stage.CANCELLED)

    @property
    def is_set_aside(self) -> bool:
        """Its worker is stopped, and holds neither a place among the workers nor any path."""
        return self in (Stage.BLOCKED, Stage.SUBMITTED, Stage.WAITING)


@dataclass(frozen=True)
class Attempt:
    """One agent, made for one try at one task, and retired after it."""

    number: int
    agent: str
    started: str
    stage: Stage = Stage.STARTING
    reviews: str | None = None
    """For a reviewer, the worker whose commit it reviews."""
    task: str | None = None
    """The id of the task that the agent was assigned."""
    launched: float = 0
    """When its runtime was last started, in seconds since 1970."""
    paused_until: float = 0
    outages: int = 0
    fixes: int = 0
    """How often its pull request has come back. Each time uses up one of the task's attempts."""
    ended: str | None = None
    reason: str | None = None
    report: Path | None = None
    log: Path | None = None
    """What its window last showed."""
    reports: Path | None = None
    """The folder with a copy of the reports that the agent wrote."""
    used: Usage | None = None
    pull_request: PullRequest | None = None
    retired: bool = False
    host: str | None = None

    @property
    def has_place(self) -> bool:
        return not (self.retired or self.stage.is_set_aside)


@dataclass(frozen=True)
class Definition:
    """A task as its lead wrote it."""

    goal: str
    after: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    checks: tuple[str, ...] = ()
    allow: tuple[str, ...] | None = None
    profile: str = "developer"
    race: int = 1


@dataclass(frozen=True)
class Entry:
    id: str
    order: int
    definition: Definition
    outcome: Literal["landed", "verified", "abandoned", "dropped"] | None = None
    """`verified` is the end of a task that only writes a report."""
    attempts: tuple[Attempt, ...] = ()
    counted_from: int = 1
    """`task retry` moves this past the attempts so far."""

    @property
    def is_done(self) -> bool:
        return self.outcome in ("landed", "verified")

    @property
    def open_attempts(self) -> list[Attempt]:
        return [attempt for attempt in self.attempts if not attempt.stage.is_over]

    @property
    def next_number(self) -> int:
        return max((attempt.number for attempt in self.attempts), default=0) + 1

    def tries(self, since: int = 1) -> int:
        """A race is one try."""
        counted = [attempt for attempt in self.attempts if attempt.number >= since]
        return len({attempt.number for attempt in counted}) + sum(a.fixes for a in counted)

    def attempt_by(self, agent: str) -> Attempt:
        return next(attempt for attempt in self.attempts if attempt.agent == agent)

    def last(self, stage: Stage) -> Attempt | None:
        """The latest attempt by a worker that is at this stage."""
        return next(
            (a for a in reversed(self.attempts) if a.stage is stage and not a.reviews), None
        )

    def with_attempt(self, changed: Attempt) -> "Entry":
        attempts = (changed if old.agent == changed.agent else old for old in self.attempts)
        return replace(self, attempts=tuple(attempts))

    def with_rest_cancelled(self, reason: str, time: str, keep: str | None = None) -> "Entry":
        """Cancel every open attempt, except the one by the agent `keep`."""
        entry = self
        for attempt in (attempt for attempt in self.open_attempts if attempt.agent != keep):
            entry = entry.with_attempt(
                replace(attempt, stage=Stage.CANCELLED, reason=reason, ended=time)
            )
        return entry
