"""What the lead and a host say to each other. Both run the same release, so this has no version.

A request is one line of JSON on stdin, followed by its large attachments. The host prints
lines of JSON: progress, and then one answer. An empty line shows that it is still at work.
"""

import hashlib
import json
from pathlib import Path
from typing import Any

from msgspec import field

from agenthome.project.config import schema
from agenthome.project.context import RemoteMain
from agenthome.project.site import Session
from agenthome.project.task import Signal, Task
from agenthome.results.agents import AgentSummary, LoggedEvent
from agenthome.results.progress import Event
from agenthome.util.value import Value

DATA_FOLDER = ".local/share/agenthome"
"""Below the home of the host's user. It has `releases/`, and `teams/NAME/` for each team."""
REPO, HOMES = "repo", "homes"
STORE = f"{REPO}/.git/agenthome"

# The files in an agent's state folder that the host writes. These come with every snapshot.
MIRRORED_STATE = ("conversation.json", "inbox/review-*.json")
# These also move with an agent that is retired or restored.
CARRIED_STATE = (
    *MIRRORED_STATE,
    *("inbox/signal.json", "inbox/block.json"),
    *("provided.json", "included.json", "last-setup.json", "messages/*.json", "logs/*.log"),
)


class Attachment(Value):
    """A file to write on the host."""

    path: str
    """Relative to the team's folder there."""
    content: bytes = b""
    source: Path | None = None
    """In place of `content`: a file of the lead's, whose `size` bytes follow the request."""
    size: int = 0
    mode: int = 0o600
    mtime_ns: int | None = None
    link: str | None = None


class Watched(Value):
    """An agent that the lead wants a snapshot of, and what the lead already knows."""

    name: str
    id: str
    events_from: int | None = None
    files: dict[str, str] = {}
    head: str | None = None
    """If the host lacks this commit, it has an older copy of the workspace."""
    tasks: tuple[Task, ...] | None = None
    """Left out if the host has them as they are."""
    tasks_seen: str | None = None
    """The digest that the host last gave for its copies."""


class RepoSetup(Value):
    """How to make the host's copy of the repo."""

    object_format: str
    ref_format: str
    config: dict[str, str]
    excludes: str


class HostRequest(Value):
    agents: tuple[Watched, ...] = ()
    function: str | None = None
    """`module:name`. With none, the lead only wants the snapshots."""
    args: list[Any] = []
    kwargs: dict[str, Any] = {}
    lock: bool = False
    is_one_agents: bool = False
    """Whether the machine is a container or a Pod that only this agent has."""
    settings: str | None = None
    trusted: bool = False
    variables: dict[str, str] = {}
    refs: dict[str, str] = {}
    remote_main: RemoteMain | None = None
    attachments: tuple[Attachment, ...] = ()
    repo: RepoSetup | None = None
    for_listing: bool = False


class Failure(Value):
    """An `AgenthomeError`."""

    exit_code: int
    code: str
    message: str
    hint: str
    details: dict[str, Any] = {}


class Workspace(Value):
    """An agent as the host has it."""

    worktree: str
    port: int
    base: str | None
    tip: str | None
    head: str | None
    window: Session
    work_digest: str | None = field(default=None, name="evidence")
    tasks: str | None = None
    """A digest of its copies of the agent's tasks."""


class Snapshot(Value):
    events_end: int
    problem: Failure | None = None
    workspace: Workspace | None = None
    signals: tuple[Signal | None, Signal | None] = (None, None)
    """Of `task done` and `task block`."""
    events: tuple[tuple[int, LoggedEvent], ...] = ()
    """Each with its position in the host's log."""
    files: dict[str, str] = {}
    """The signature of each mirrored file, below `state/`, `reports/` or `home/`."""
    contents: dict[str, bytes] = {}
    """The content of those that the lead lacks."""
    memory_kills: int = 0
    listed: AgentSummary | None = None
    main: str | None = None


class Answer(Value):
    folder: str = ""
    """The team's folder on the host."""
    result: Any = None
    error: Failure | None = None
    missing_refs: tuple[str, ...] = ()
    """If there are any, the function was not called."""
    snapshots: tuple[Snapshot, ...] = ()


class Line(Value):
    progress: Event | None = None
    answer: Answer | None = None
    lacks_release: bool = False


def digest(tasks: object) -> str:
    return hashlib.sha256(encode(tasks)).hexdigest()


def encode(message: object) -> bytes:
    return json.dumps(schema.to_json_data(message)).encode() + b"\n"
