"""The whole team at one moment."""

from dataclasses import dataclass
from typing import Literal

from agenthome.results.agents import AgentSummary, LoggedEvent
from agenthome.results.backlog import ListedTask
from agenthome.results.landing import Conflict
from agenthome.results.lease import LeaseCheck

RunState = Literal["none", "running", "interrupted"]


@dataclass(frozen=True)
class Overview:
    """What `Team.watch` yields. Each part is read separately, so one may be ahead of another."""

    agents: tuple[AgentSummary, ...] = ()
    tasks: tuple[ListedTask, ...] = ()
    events: tuple[LoggedEvent, ...] = ()
    """The latest ones, oldest first."""
    leases: tuple[LeaseCheck, ...] = ()
    """For the agents that have changed something."""
    conflicts: tuple[Conflict, ...] = ()
    run: RunState = "none"
    problems: tuple[str, ...] = ()
    """Why a part could not be read. That part is as it was last seen."""
