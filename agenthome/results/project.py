"""Settings, `doctor` and `uninstall`."""

from dataclasses import dataclass
from pathlib import Path

from agenthome.results.agents import AgentSummary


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
class Uninstalled:
    """What `uninstall` did or, in a dry run, would do. The texts are for people to read."""

    agents: tuple[AgentSummary, ...]
    """Those that it retired."""
    removed: tuple[str, ...]
    kept: tuple[str, ...]
    lost: tuple[str, ...]
    """What exists nowhere else, and goes with the rest."""
