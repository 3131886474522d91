"""`PullRequest`, which agents, tasks and submissions all refer to."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class PullRequest:
    """A pull request, as the forge last described it."""

    number: int
    url: str
    state: Literal["open", "merged", "closed"]
    checks: Literal["none", "pending", "passed", "failed", "unknown"]
    draft: bool = False
    changes_requested: bool = False
    conflicts: bool = False
    missing_checks: tuple[str, ...] = ()
    """The required checks that have not reported yet."""
    optional_failures: tuple[str, ...] = ()
    """The checks that have failed, and that the forge does not require."""
    auto_merge: bool = False
    blocked_by: str | None = None
    """What keeps it from being merged by itself, other than CI."""
