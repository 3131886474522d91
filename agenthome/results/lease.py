"""Checking a lease."""

from dataclasses import dataclass


@dataclass(frozen=True, order=True)
class Violation:
    """A path that breaks the lease, and why."""

    path: str
    reason: str


@dataclass(frozen=True)
class LeaseCheck:
    """The result of `lease check`."""

    agent: str | None
    base: str
    leased: bool
    """False for an agent with no lease file and no paths of its own."""
    violations: tuple[Violation, ...]

    @property
    def ok(self) -> bool:
        return not self.violations
