"""Settings, blueprints and `doctor`."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Choice:
    """One setting that `init --detect` chose."""

    key: str
    value: str | tuple[str, ...]
    reason: str
    kept: bool = False
    """Whether the user had already set it. `value` is then the user's."""


@dataclass(frozen=True)
class Detected:
    """What `init --detect` found and wrote."""

    path: Path
    toolchains: tuple[str, ...]
    settings: tuple[Choice, ...]
    included: tuple[str, ...]
    """The files that it listed in a new `.worktreeinclude`."""


@dataclass(frozen=True)
class Trust:
    """The project's settings that need approval, and whether they have it."""

    settings: dict[str, str]
    """What needs approval, as JSON values under dotted keys."""
    digest: str
    trusted: bool


@dataclass(frozen=True)
class Problem:
    """Something that is wrong, with what to do about it."""

    agent: str | None
    code: str
    message: str
    remedy: str
    fixable: bool = False
    """Whether `doctor --fix` repairs it."""


@dataclass(frozen=True)
class Diagnosis:
    """The result of `doctor`."""

    problems: tuple[Problem, ...]
    fixed: tuple[Problem, ...] = ()
    notes: tuple[Problem, ...] = ()
    """Worth knowing, but not failures."""

    @property
    def ok(self) -> bool:
        return not self.problems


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
