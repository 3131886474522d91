"""Reviews and merges."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from agenthome.results import Evidence
from agenthome.results.pull_request import PullRequest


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
class Landed(Merged):
    """What `land` did to main."""

    evidence: Evidence = "untested"
    why: str | None = None
    """Why it is proven, or only tested. None if no proof was looked for."""
    retired: bool = False
    """Whether the agent was then retired or, in a dry run, would be."""


@dataclass(frozen=True)
class Reverted(Landed):
    """What `revert` did to main. `agent` is the one whose work it was."""

    task: str | None = None
    tasks: tuple[str, ...] = ()
    """All the tasks that landed together. They are open again."""
    goes_to: Literal["agent", "restored agent", "backlog"] | None = None
    """Who can fix the work. None if there is no open task, and the agent has moved on."""
    remote_branch: str | None = None
    """With `submit`, the branch that was pushed. Main itself has then not moved."""
    pull_request: PullRequest | None = None


@dataclass(frozen=True)
class NotLanded:
    """An agent of a batch whose work did not land."""

    agent: str
    reason: str
    code: str
    hint: str
    log: Path | None = None
    """The output of the check that failed."""


@dataclass(frozen=True)
class Batch:
    """What `land` did with several agents."""

    branch: str
    before: str
    after: str
    landed: tuple[str, ...]
    """If it only checked, those that would land."""
    failed: tuple[NotLanded, ...]
    evidence: dict[str, Evidence] = field(default_factory=dict)
    """For each of `landed` that changed something."""
    why: dict[str, str] = field(default_factory=dict)
    """For each of those whose proof was looked for, why it is proven or only tested."""
    commits: dict[str, str] = field(default_factory=dict)
    """For each of those that has landed, the commit of main that brought its work."""
    retired: tuple[str, ...] = ()
    branches: dict[str, str] = field(default_factory=dict)
    """For each of `landed` that went to another branch than `branch`, that one."""

    @property
    def ok(self) -> bool:
        return not self.failed


@dataclass(frozen=True)
class Review:
    """A review of one commit."""

    agent: str
    """The author."""
    commit: str
    reviewer: str | None
    """None for a person."""
    verdict: Literal["requested", "approved", "rejected"]
    note: str = ""
