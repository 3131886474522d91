"""`Site`: the place where an agent's files and processes are. This machine is one.

The code for an agent asks its site to do things, and need not know which kind it has. `hosts/` has
the kinds, and `Team` supplies them.
"""

from collections.abc import Callable, Iterable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, Literal, ParamSpec, Protocol, TypeVar

from agenthome.results import Activity
from agenthome.util.value import Value

if TYPE_CHECKING:
    from agenthome.project.agent import Agent
    from agenthome.project.context import Context
    from agenthome.project.store.journal import Plan
    from agenthome.project.store.records import Placement
    from agenthome.project.task import TaskSpec
    from agenthome.results.agents import AgentSummary
    from agenthome.results.blueprints import Profile

P = ParamSpec("P")
R = TypeVar("R")

# Below each of these, there is a folder of refs for each agent, named by its id.
FETCHED, SHARED = "refs/agenthome/fetched/", "refs/agenthome/shared/"
SECONDS_BETWEEN_POLLS = 3


class ProcessId(Value):
    """Identifies a process. `birth` tells it apart from a later process with the same pid."""

    pid: int
    birth: str


OutageCause = Literal["down", "limit", "login", "credit"]


class Outage(Value):
    """Why a model's provider would not serve a run. No other worker would have done better."""

    cause: OutageCause
    """`down` includes a rate limit that passes in moments. `limit` is a plan's usage limit."""
    message: str = ""
    resets_at: float | None = None
    """When the limit ends, in seconds since 1970, if the runtime has said."""


class Session(Value):
    """What is known of an agent's latest launch."""

    # What its supervisor records.
    activity: Activity = "stopped"
    since: str | None = None
    detail: str | None = None
    """Words for a person. Code decides by the other fields."""
    failed: bool = False
    """Whether its last turn or its process ended in an error."""
    by_request: bool = False
    """Whether it was stopped with `team down`."""
    was_interrupted: bool = False
    """Whether a reboot, a kill or the end of tmux stopped it."""
    timed_out_after: float | None = None
    """Its timeout in seconds, if that is what stopped it."""
    exit_status: int | None = None
    """Set if the runtime ended by itself. Negative for a signal."""
    failure: str | None = None
    """The last error that a headless run reported, in the runtime's words."""
    outage: Outage | None = None
    """Set if its adapter has found that the provider was the cause."""
    was_denied: bool = False
    """Whether a headless run was refused a tool call."""
    supervisor: ProcessId | None = None
    runtime: ProcessId | None = None

    # What its site adds.
    was_launched: bool = False
    should_run: bool = False
    """Whether `up --resume` would start it, with this `headless` and `timeout`."""
    headless: bool = False
    timeout: float | None = None
    was_cut_off: bool = False
    """Whether its site went down under it, through no doing of its own."""
    site_stopped: str | None = None
    """Why its site has stopped by itself, if it is stopped still."""

    @property
    def is_running(self) -> bool:
        return self.activity != "stopped"

    @property
    def has_exited(self) -> bool:
        return self.was_launched and not self.is_running

    @property
    def had_trouble(self) -> bool:
        """Whether `detail` is worth showing even when no person is needed."""
        return bool(self.failure or self.was_denied or self.was_interrupted)


class Site(Protocol):
    # Running code there. A function takes the agent, and then arguments that can be JSON.

    def call(self, function: Callable[..., R], /, *args: Any, **kwargs: Any) -> R:
        """Start the site if it is stopped. Its answer also brings what `update` does."""

    def look(self, function: Callable[..., R], /, *args: Any) -> R | None:
        """The same, but None if the site is stopped."""

    def update(self) -> None:
        """Bring the agent's branch, signals and reports here, unless `team down` stopped it."""

    def share(self, label: str, commit: str) -> None:
        """Have a commit be there for the next call."""

    # What is known without a call.

    def session(self) -> Session: ...

    def tip(self) -> str | None:
        """Where the agent's branch is."""

    def evidence(self, spec: "TaskSpec") -> str | None:
        """A digest of its outputs and its worktree."""

    def address(self) -> tuple[Path | None, int | None]:
        """Its worktree and its first port, as its own processes know them."""

    # The agent's life.

    def check(self, *, start: bool = False, reach: bool = False) -> None:
        """Refuse if the agent cannot live there, or be started there. It need not exist yet."""

    def plan(self, profile: "Profile | None") -> "Plan":
        """The steps that add the agent with this profile or, with None, that restore it."""

    def refresh(self, *, force: bool, dry_run: bool) -> "AgentSummary": ...

    def stop(self) -> tuple[str, ...]:
        """Stop the agent, and the site too if that is the agent's alone. Returns the steps."""

    def retire(self, *, force: bool, dry_run: bool) -> "AgentSummary": ...

    def fetch_archives(self) -> None:
        """Bring here the archives that were made there."""


class Sites(Protocol):
    def of(self, agent: "Agent") -> Site: ...

    def find(self, context: "Context", name: str | None) -> "Placement | None":
        """The place that `--host` names, for a record."""

    def poll(self, agents: Iterable["Agent"], *, wake: bool = False) -> dict["Agent", str]:
        """Learn what these agents have done, all at once. Returns why some could not be asked.

        With `wake`, a site that has stopped by itself is started, since it may hold a signal.
        """


def at_site(
    function: Callable[Concatenate["Agent", P], R],
) -> Callable[Concatenate["Agent", P], R]:
    """Mark a function that needs the agent's files or processes, and so runs where they are.

    If the caller holds the agent's lock, so does the function. It may take any caller for a
    person, so check permissions first. A cut link can leave it running: it must be safe to repeat.
    """

    @wraps(function)
    def wrapper(agent: "Agent", /, *args: P.args, **kwargs: P.kwargs) -> R:
        return agent.site.call(function, *args, **kwargs)

    return wrapper
