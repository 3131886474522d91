"""A blueprint once loaded, whichever form it was written in."""

from dataclasses import dataclass, field
from pathlib import Path

MAX_AGENTS = 1000


@dataclass(frozen=True)
class Profile:
    id: str
    description: str
    tracks_main: bool
    instructions: str
    runtime: str | None = None
    sandbox: bool = False
    allowed_write: tuple[str, ...] | None = None
    files: dict[str, Path] = field(default_factory=dict)
    """The source of each skill file and artifact, by its path in a home."""


@dataclass(frozen=True)
class Blueprint:
    name: str
    description: str
    path: Path
    roster: dict[str, int]
    profiles: dict[str, Profile]
