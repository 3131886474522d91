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
    "Batch",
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
    "Diff",
    "Done",
    "Event",
    "FailedError",
    "Finding",
    "Host",
    "HostCheck",
    "Imported",
    "InputError",
    "Landed",
    "LeaseCheck",
    "ListedAttempt",
    "ListedTask",
    "Listing",
    "LoggedEvent",
    "Merged",
    "NotLanded",
    "Overview",
    "Problem",
    "Profile",
    "PullRequest",
    "Pulled",
    "RefusedError",
    "Report",
    "Requirement",
    "Reset",
    "Review",
    "RunSummary",
    "Sent",
    "Submitted",
    "Task",
    "Team",
    "Tracked",
    "Trust",
    "Violation",
    "Waited",
]

if TYPE_CHECKING:
    from agenthome.results.agents import AgentSummary as Agent
    from agenthome.results.agents import Collected, Command, LoggedEvent, Reset, Sent
    from agenthome.results.backlog import Imported, ListedAttempt, ListedTask, RunSummary
    from agenthome.results.backlog import ListedTask as Task
    from agenthome.results.hosts import Host, HostCheck, Requirement
    from agenthome.results.landing import (
        Batch,
        Conflict,
        Diff,
        Landed,
        LeaseCheck,
        Merged,
        NotLanded,
        Review,
        Violation,
    )
    from agenthome.results.overview import Overview
    from agenthome.results.progress import Event
    from agenthome.results.project import (
        Blueprint,
        Choice,
        Detected,
        Diagnosis,
        Listing,
        Problem,
        Profile,
        Trust,
    )
    from agenthome.results.remotes import (
        Access,
        AccessCheck,
        Pulled,
        PullRequest,
        Submitted,
        Tracked,
    )
    from agenthome.results.tasks import Blocked, CheckRun, Claim, Done, Finding, Report, Waited
    from agenthome.team import Team
else:

    def __getattr__(name):
        # Loaded on first use, since the write hook runs often and needs none of them.
        if name not in __all__:
            raise AttributeError(f"module 'agenthome' has no attribute {name!r}")
        module = {"Event": "results.progress", "Team": "team"}.get(name, "results")
        return getattr(
            import_module(f"agenthome.{module}"),
            {"Agent": "AgentSummary", "Task": "ListedTask"}.get(name, name),
        )
