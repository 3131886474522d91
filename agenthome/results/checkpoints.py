"""An agent's checkpoints."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Checkpoint:
    """An agent's HEAD, index and files at one moment."""

    id: str
    time: str
    reason: str
    commit: str | None
    """Where HEAD was."""
    paths: tuple[str, ...]
    """What was not as in that commit."""
    changed: tuple[str, ...] = ()
    """The uncommitted paths that differ from the checkpoint before it."""
    branch: str | None = None
    left_out: tuple[str, ...] = ()
    """The paths that it could not save."""


@dataclass(frozen=True)
class Rewound:
    agent: str
    checkpoint: str
    """The id of the one that was brought back."""
    saved: str | None
    """The id of the one that has what was there before. A dry run takes none."""
    commit: str | None = None
    paths: tuple[str, ...] = ()
    """The files that were written or removed."""
