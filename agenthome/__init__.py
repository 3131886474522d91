"""A safe place to work for each AI coding agent: a home, a worktree and a branch of its own."""

from importlib import import_module
from typing import TYPE_CHECKING

from agenthome.errors import AgenthomeError, CheckError, FailedError, InputError, RefusedError
from agenthome.version import VERSION

__version__ = VERSION
__all__ = [
    "Access",
    "AccessCheck",
    "Agent",
    "AgenthomeError",
    "Blocked",
    "Blueprint",
    "CheckError",
    "CheckRun",
    "Choice",
    "Claim",
    "Collected",
    "Command",
    "Conflict",
    "Detected",
    "Diagnosis",
    "Done",
    "Event",
    "FailedError",
    "Finding",
    "InputError",
    "LeaseCheck",
    "Listing",
    "LoggedEvent",
    "Merged",
    "Problem",
    "Profile",
    "RefusedError",
    "Report",
    "Reset",
    "Sent",
    "Task",
    "Team",
    "Trust",
    "Violation",
    "Waited",
]

if TYPE_CHECKING:
    from agenthome.progress import Event
    from agenthome.results import (
        Access,
        AccessCheck,
        Agent,
        Blocked,
        Blueprint,
        CheckRun,
        Choice,
        Claim,
        Collected,
        Command,
        Conflict,
        Detected,
        Diagnosis,
        Done,
        Finding,
        LeaseCheck,
        Listing,
        LoggedEvent,
        Merged,
        Problem,
        Profile,
        Report,
        Reset,
        Sent,
        Task,
        Trust,
        Violation,
        Waited,
    )
    from agenthome.team import Team
else:

    def __getattr__(name):
        # Loaded on first use, since the write hook runs often and needs none of them.
        if name not in __all__:
            raise AttributeError(f"module 'agenthome' has no attribute {name!r}")
        module = {"Event": "progress", "Team": "team"}.get(name, "results")
        return getattr(import_module(f"agenthome.{module}"), name)
