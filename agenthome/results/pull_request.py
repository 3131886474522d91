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
