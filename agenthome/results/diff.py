"""An agent's changes."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Diff:
    """What landing an agent's commit would change on main."""

    agent: str
    commit: str
    paths: tuple[str, ...]
    patch: str
    conflicts: tuple[str, ...] = ()
    """If there are any, the patch shows the agent's own changes, and not the merge."""
