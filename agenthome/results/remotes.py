"""Remotes and pull requests."""

from dataclasses import dataclass
from typing import Literal

from agenthome.results import Evidence
from agenthome.results.pull_request import PullRequest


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
class Submitted:
    """What `submit` pushed and opened."""

    agent: str
    task: str | None
    remote: str
    branch: str
    """The branch on the remote."""
    commit: str
    pull_request: PullRequest | None
    """None if the remote is on no known forge."""
    evidence: Evidence = "untested"
    why: str | None = None
    """Why it is proven, or only tested. None if no proof was looked for."""


@dataclass(frozen=True)
class Tracked:
    """What `pull` found out about one piece of submitted work."""

    agent: str
    task: str | None
    branch: str
    pull_request: PullRequest | None
    outcome: Literal["open", "landed", "sent_back", "waiting", "closed"]
    """`waiting` means that it must go back, but its agent cannot take it yet."""
    detail: str = ""


@dataclass(frozen=True)
class Pulled:
    """What `pull` did. `before` and `after` are equal if main did not move."""

    branch: str
    upstream: str
    before: str
    after: str
    submitted: tuple[Tracked, ...]
