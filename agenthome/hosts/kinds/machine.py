"""What the kinds of host have in common."""

import re
import shlex
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from agenthome.errors import FailedError
from agenthome.hosts.link import channel
from agenthome.hosts.link.protocol import DATA_FOLDER
from agenthome.project.store.records import Placement

TEAM_LABEL, AGENT_LABEL = "agenthome/team", "agenthome/agent"


class Condition(NamedTuple):
    state: Literal["running", "starting", "stopped", "missing"]
    detail: str = ""
    is_out_of_memory: bool = False


class Made(NamedTuple):
    """A container, Pod or volume claim with the team's label."""

    kind: str
    name: str
    delete_command: str


@dataclass(frozen=True)
class Machine(ABC):
    """Where one agent's commands run. The defaults are for a machine that is always there."""

    host: Placement
    agent: str
    agent_id: str

    noun = "host"

    @property
    def is_shared(self) -> bool:
        return self.host.settings.is_shared

    @abstractmethod
    def wrap(self, command: Sequence[str], *, terminal: bool) -> list[str]:
        """The command line that runs `command` there."""

    @abstractmethod
    def check_link(self) -> str:
        """Raise unless the host can take agents. Returns a description of what answered."""

    def condition(self, timeout: float) -> Condition:
        return Condition("running")

    def create(self, on_wait: Callable[[str], object], *, for_check: bool = False) -> None:
        """Make the agent's place, unless it exists, and start it."""
        self.start(on_wait)

    def start(self, on_wait: Callable[[str], object]) -> None:
        return None

    def stop(self) -> None:
        return None

    def remove(self) -> None:
        """Destroy the agent's place, with all of its files."""
        return

    def made_for_team(self) -> list[Made]:
        return []

    @property
    def name(self) -> str:
        return f"agenthome-{label_value(self.agent)}-{self.agent_id}"

    @property
    def labels(self) -> dict[str, str]:
        return {
            "app.kubernetes.io/managed-by": "agenthome",
            TEAM_LABEL: self.host.team,
            AGENT_LABEL: label_value(self.agent),
        }

    def shell(self, script: str, *arguments: str, terminal: bool = False) -> list[str]:
        """The command line for a one-line script, in which `$data` is agenthome's folder."""
        own = "".join(f"{home_expanded(folder)}:" for folder in self.host.settings.path)
        start = f'PATH={own}$PATH:$HOME/.local/bin; data=$HOME/{DATA_FOLDER}; cd "$HOME"; '
        return self.wrap(["sh", "-c", start + script, "sh", *arguments], terminal=terminal)

    def script(self, script: str, *arguments: str) -> list[str]:
        """The same, for `channel.run`."""
        return self.shell(f"echo {channel.GREETING}; {script}", *arguments)

    def unreachable(self, why: str) -> FailedError:
        hint = (
            f"Run this again when it is back; `agenthome host check {self.host.name}` tests it. "
            f"If it is gone for good, see `agenthome host write-off --help`."
        )
        message = f"the host {self.host.name} cannot be reached: {why}"
        return FailedError("host_unreachable", message, hint)

    def failure(self, doing: str, why: str) -> FailedError:
        message = f"the host {self.host.name} could not {doing}: {why}"
        return FailedError("host_failed", message, "Fix that, then run the same command again.")


# The first process of a container. It collects orphans, and ends at once when it is asked to.
IDLE = 'trap "exit 0" TERM; while :; do sleep 3600 & wait; done'


def label_value(text: str) -> str:
    """A part of a name that Kubernetes, podman and Docker all accept."""
    return re.sub("[^a-z0-9]+", "-", text.lower())[:30].strip("-") or "x"


def home_expanded(path: str) -> str:
    """A path as a word for the host's shell."""
    return '"$HOME"' + shlex.quote(path[1:]) if path.startswith("~/") else shlex.quote(path)
