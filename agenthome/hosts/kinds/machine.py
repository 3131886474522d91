"""`Machine`: what each kind of host must do, and what is built on that."""

import re
import shlex
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Literal, NamedTuple

from agenthome.errors import FailedError, RefusedError
from agenthome.hosts.link import channel
from agenthome.hosts.link.channel import ScriptRun, Timeouts
from agenthome.hosts.link.protocol import DATA_FOLDER
from agenthome.project.agent import Agent
from agenthome.project.config.hosts import HostSettings
from agenthome.project.context import Context
from agenthome.project.store import locks
from agenthome.project.store.records import Placement
from agenthome.results.progress import Event
from agenthome.util import files

TEAM_LABEL = "agenthome/team"
CLIENT_SECONDS = 60
# The first process of a container. It collects orphans, and ends at once when it is asked to.
IDLE = 'trap "exit 0" TERM; while :; do sleep 3600 & wait; done'
_KILLED, _SSH_FAILED = 137, 255


class Condition(NamedTuple):
    state: Literal["running", "starting", "stopped", "missing"]
    detail: str = ""
    is_out_of_memory: bool = False


class Resource(NamedTuple):
    """Something that a host has for an agent, such as a container or a home."""

    agent_id: str
    description: str
    delete_command: str


class NotRunningError(FailedError):
    """The agent's container or Pod is stopped, or has not started yet."""

    condition: Condition
    began: bool
    """Whether the script had reached it."""


class Machine(ABC):
    """Where one agent's commands run. With no agent, it is for looking at the host.

    The defaults are for a machine that is always there.
    """

    noun = "host"
    fixed_keys: tuple[str, ...] = ()
    """The settings that an agent keeps as they were when it was added."""
    unwritable_home_remedy = "Give that user a writable HOME."

    def __init__(self, context: Context, host: Placement, agent: Agent | None = None) -> None:
        self.context, self.host, self.agent = context, host, agent
        self.settings, self.is_shared = host.settings, host.settings.is_shared
        self.agent_name = agent.name if agent else "check"
        self.agent_id = agent.id if agent else files.random_hex()
        self.name = f"agenthome-{label_value(self.agent_name)}-{self.agent_id}"
        self.labels = {
            "app.kubernetes.io/managed-by": "agenthome",
            TEAM_LABEL: host.team,
            "agenthome/agent": label_value(self.agent_name),
        }

    # What a kind supplies.

    @abstractmethod
    def wrap(self, command: Sequence[str], *, terminal: bool) -> list[str]:
        """The command line that runs `command` there."""

    @abstractmethod
    def check_link(self) -> str:
        """Raise unless the host can take agents. Returns a description of what answered."""

    @abstractmethod
    def resources(self) -> list[Resource]:
        """All that the host has for this team."""

    def resolved_settings(self) -> HostSettings:
        """The settings, with a value for each of the `fixed_keys` whose default can change."""
        return self.settings

    def condition(self, timeout: float) -> Condition:
        return Condition("running")

    def create(self) -> None:
        """Make the agent's place, unless it exists, and start it."""
        self.start()

    def start(self) -> None:
        return None

    def stop(self) -> None:
        return None

    def remove(self) -> None:
        """Destroy the agent's place, with all of its files."""
        return

    # What every kind gets.

    def lock(self) -> locks.Held:
        """For changes to a container or a Pod, or to what the agents of one SSH host share."""
        name = f"host-{self.host.name if self.is_shared else self.agent_id}"
        seconds = self.context.settings.command_timeout
        return locks.held(self.context, name, f"updating {self.host.name}", seconds)

    def announce(self, step: str) -> None:
        self.context.emit(Event("step", step, self.agent.name if self.agent else None))

    def shell(self, script: str, *arguments: str, terminal: bool = False) -> list[str]:
        """The command line for a one-line script, in which `$data` is agenthome's folder."""
        own = "".join(f"{home_expanded(folder)}:" for folder in self.settings.path)
        start = f'PATH={own}$PATH:$HOME/.local/bin; data=$HOME/{DATA_FOLDER}; cd "$HOME"; '
        return self.wrap(["sh", "-c", start + script, "sh", *arguments], terminal=terminal)

    def run(
        self,
        script: str,
        *arguments: str,
        stdin: Iterable[bytes] = (),
        on_output: Callable[[bytes], object] | None = None,
        timeouts: Timeouts | None = None,
        has_worked: Callable[[ScriptRun], object] = lambda ran: ran.ok and ran.arrived,
    ) -> ScriptRun:
        """Run such a script. If it has not worked, find out why, and raise that."""
        argv = self.shell(f"echo {channel.GREETING}; {script}", *arguments)
        timeouts = timeouts or channel.TIMEOUTS
        # A container may turn the script away, and be started by another command a moment later.
        for _ in range(1 if self.is_shared else 2):
            ran = channel.run(argv, stdin, timeouts, on_output)
            if has_worked(ran):
                return ran
            if ran.status is None:
                break
            self._require_running(timeouts.to_connect, began=ran.arrived)
            if ran.arrived:
                break
        raise self._explain(ran)

    def run_client(
        self, argv: Sequence[str], doing: str | None = None, timeout: float = CLIENT_SECONDS
    ) -> str:
        """Run the host's client. With no `doing`, a failure means that the host is out of reach."""
        ran = channel.run_here(argv, timeout)
        if not ran.ok:
            raise self.failure(doing, ran.stderr) if doing else self.unreachable(ran.stderr)
        return ran.text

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

    def missing(self, why: str) -> RefusedError:
        name, host = self.agent_name, self.host.name
        hint = (
            f"Check [hosts.{host}]. If its files are gone for good, "
            f"run `agenthome host write-off {host} {name}`."
        )
        return RefusedError("workspace_missing", f"{name} was not found on {host}: {why}", hint)

    def _require_running(self, timeout: float, *, began: bool) -> None:
        condition = self.condition(timeout)
        if condition.state == "missing":
            raise self.missing(condition.detail)
        if condition.state != "running":
            message = f"{self.agent_name} on {self.host.name}: {condition.detail}"
            hint = f"Run the same command again, or `agenthome team up {self.agent_name}`."
            error = NotRunningError("host_stopped", message, hint)
            error.condition, error.began = condition, began
            raise error

    def _explain(self, ran: ScriptRun) -> FailedError:
        host = self.host.name
        if not ran.arrived:
            return self.unreachable(ran.stderr)
        if ran.status == _KILLED and not self.is_shared:
            limit = f"its {self.settings.memory} of memory"
            message = f"{self.agent_name}'s {self.noun} has probably run out of {limit}"
            return FailedError("out_of_memory", message, f"Raise `memory` in [hosts.{host}].")
        if ran.status in (None, _SSH_FAILED) or ran.status < 0:
            message = f"the link to the host {host} was lost: {ran.stderr}"
            hint = "Run the same command again when it is back."
            return FailedError("link_lost", message, f"The step may still be running there. {hint}")
        return self.failure("finish a step", ran.stderr)


def label_value(text: str) -> str:
    """A part of a name that Kubernetes, podman and Docker all accept."""
    return re.sub("[^a-z0-9]+", "-", text.lower())[:30].strip("-") or "x"


def labelled(kind: str, name: str, delete_command: str) -> Resource:
    """The resource that is named after a machine."""
    return Resource(name.rpartition("-")[2], f"the {kind} {name}", f"{delete_command} {name}")


def home_expanded(path: str) -> str:
    """A path as a word for the host's shell."""
    return '"$HOME"' + shlex.quote(path[1:]) if path.startswith("~/") else shlex.quote(path)
