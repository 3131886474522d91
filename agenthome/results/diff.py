"""An agent's changes."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ChangedFile:
    """One line of `diff --stat`."""

    path: str
    added: int
    removed: int
    binary: bool = False
    renamed_from: str | None = None
    deleted: bool = False
    uncommitted: bool = False


@dataclass(frozen=True)
class Diff:
    """What landing an agent's commit would change, and the uncommitted work on top of that."""

    agent: str
    commit: str
    paths: tuple[str, ...]
    patch: str
    """This and `paths` are for the commit alone."""
    conflicts: tuple[str, ...] = ()
    """If there are any, the patch shows the agent's own changes, and not the merge."""
    into: str = ""
    """The branch that it would land on."""
    uncommitted_paths: tuple[str, ...] = ()
    uncommitted_patch: str = ""
    """It applies after `patch`."""
    files: tuple[ChangedFile, ...] = ()
    """Those of `patch`, and then those of `uncommitted_patch`."""
