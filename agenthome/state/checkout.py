"""`Checkout`: an agent's worktree, git dir, branch and base, none of them optional."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Checkout:
    """The git side of an agent that has a worktree. `Context.checkout` makes one from a record."""

    slot: str
    """The name of the git dir. It is random and never reused, so it identifies the owner."""
    path: Path
    git_dir: Path
    branch: str
    base: str
    """The commit that the agent started from."""
