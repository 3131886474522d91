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
    added: tuple[str, ...] = ()
    """The `paths` that the commit does not have."""
    deleted: tuple[str, ...] = ()
    """The `paths` that were not on disk. The rest were modified."""
    ignored: tuple[str, ...] = ()
    """The `added` paths that are ignored or in a cache."""
    subject: str = ""
    """The commit's."""
    lost_commits: int = 0
    """How many of its commits are on no branch now."""


@dataclass(frozen=True)
class BranchMove:
    """What a rewind does to a branch."""

    branch: str
    leaving: int = 0
    """How many commits leave it."""
    returning: int = 0
    was_deleted: bool = False


@dataclass(frozen=True)
class Rewound:
    agent: str
    checkpoint: str
    """The id of the one that was brought back."""
    saved: str | None
    """The id of the one that has what was there before. A dry run takes none."""
    time: str
    """When the one that was brought back was taken."""
    reason: str
    commit: str | None = None
    only: tuple[str, ...] = ()
    """The files and folders that the rewind was limited to."""
    paths: tuple[str, ...] = ()
    """The files that were written or removed."""
    removed: tuple[str, ...] = ()
    index_only: tuple[str, ...] = ()
    """The other paths whose staged version changed."""
    head: str | None = None
    """The branch or the commit that HEAD was switched to, if it was."""
    branches: tuple[BranchMove, ...] = ()
    stashes: tuple[str, ...] = ()
    """The messages of the entries that came back."""
    can_undo: bool = False
    """Whether a rewind to `saved` would change anything."""
