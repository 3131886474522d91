"""Blueprints, and the roles in them."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Profile:
    """One role in a blueprint."""

    id: str
    description: str
    tracks_main: bool
    instructions: str
    runtime: str | None = None
    sandbox: bool = False
    allowed_write: tuple[str, ...] | None = None
    files: dict[str, Path] = field(default_factory=dict)
    """The source of each skill file and artifact, by its path in a home."""
    not_applied: tuple[str, ...] = ()
    """The keys of a subagent file that have no effect, such as `tools`."""
    model: str | None = None
    model_runtime: str | None = None
    """The runtime that `model` is for. None if it is for whichever the agent has."""


@dataclass(frozen=True)
class Blueprint:
    """A set of roles, with how many agents of each `team create` adds."""

    name: str
    description: str
    path: Path
    roster: dict[str, int]
    profiles: dict[str, Profile]


@dataclass(frozen=True)
class Listing:
    """A row of `blueprint list`."""

    name: str
    source: str
    path: Path
    profiles: tuple[str, ...] = ()
    problem: str | None = None
