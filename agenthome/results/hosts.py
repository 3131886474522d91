"""Other machines that agents work on."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Host:
    """A row of `host list`."""

    name: str
    kind: str
    address: str
    """The SSH target, or the image."""
    agents: tuple[str, ...]
    configured: bool = True
    """False if it still has agents, but is no longer in the settings."""


@dataclass(frozen=True)
class Requirement:
    """One thing that a host needs."""

    name: str
    ok: bool | None
    """None if an earlier failure left it untested."""
    detail: str
    remedy: str = ""


@dataclass(frozen=True)
class HostCheck:
    """The result of `host check` and `host setup`."""

    host: str
    checks: tuple[Requirement, ...]

    @property
    def ok(self) -> bool:
        return all(check.ok for check in self.checks)
