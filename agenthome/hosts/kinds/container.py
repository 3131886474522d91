"""A podman or Docker container for each agent. The agent's files are in the container itself."""

from collections.abc import Callable, Sequence

import platformdirs

from agenthome.hosts.kinds.machine import IDLE, TEAM_LABEL, Condition, Machine, Made
from agenthome.hosts.link import channel
from agenthome.project.config import hosts

_SECONDS, _SECONDS_TO_PULL = 60, 1800


class Container(Machine):
    noun = "container"

    def wrap(self, command: Sequence[str], *, terminal: bool) -> list[str]:
        return self._from_elsewhere("exec", "-it" if terminal else "-i", self.name, *command)

    def check_link(self) -> str:
        self.made_for_team()
        return channel.ask([self.host.settings.engine, "--version"], _SECONDS).text

    def condition(self, timeout: float) -> Condition:
        # Unlike `inspect`, a listing tells a missing container from an engine that is down.
        if self.name not in self._names(f"name={self.name}", timeout):
            return Condition("missing", f"its container, {self.name}, no longer exists")
        query = ("container", "inspect", "--format", "{{.State.Status}} {{.State.OOMKilled}}")
        state, was_killed = self._engine("inspect a container", *query, self.name).split()
        if state == "running":
            return Condition("running")
        if state == "paused":
            raise self.unreachable(f"the container {self.name} is paused")
        if was_killed == "true":
            why = f"it ran out of its {self.host.settings.memory} of memory"
            return Condition("stopped", f"its container is stopped: {why}", is_out_of_memory=True)
        return Condition("stopped", "its container is stopped")

    def create(self, on_wait: Callable[[str], object], *, for_check: bool = False) -> None:
        settings = self.host.settings
        memory = f"{hosts.mebibytes(settings.memory)}m"
        options = [
            *(f"--label={key}={value}" for key, value in self.labels.items()),
            f"--cpus={hosts.millicores(settings.cpus) / 1000}",
            *(f"--memory={memory}", f"--memory-swap={memory}"),
            *([f"--network={settings.network}"] if settings.network else []),
            *("--security-opt=no-new-privileges", "--entrypoint=sh", f"--name={self.name}"),
        ]
        if self.condition(_SECONDS).state == "missing":
            doing, words = f"make a container from {settings.image}", (settings.image, "-c", IDLE)
            self._engine(doing, "create", *options, *words, timeout=_SECONDS_TO_PULL)
        self.start(on_wait)

    def start(self, on_wait: Callable[[str], object]) -> None:
        if not (output := channel.ask(self._from_elsewhere("start", self.name), _SECONDS)).ok:
            raise self.failure(f"start {self.name}", output.error)

    def stop(self) -> None:
        self._engine(f"stop {self.name}", "stop", self.name)

    def remove(self) -> None:
        if self.condition(_SECONDS).state != "missing":
            self._engine(f"remove {self.name}", "rm", "--force", "--volumes", self.name)

    def made_for_team(self) -> list[Made]:
        names = self._names(f"label={TEAM_LABEL}={self.host.team}", 10)
        return [Made("container", n, f"{self.host.settings.engine} rm -f {n}") for n in names]

    def _from_elsewhere(self, *words: str) -> list[str]:
        """When a process runs out of memory, podman leaves a file `oom` where it was started."""
        folder = platformdirs.user_cache_path("agenthome", ensure_exists=True)
        return ["sh", "-c", 'cd "$0" && exec "$@"', str(folder), self.host.settings.engine, *words]

    def _names(self, condition: str, timeout: float) -> list[str]:
        listing = ("ps", "--all", f"--filter={condition}", "--format={{.Names}}")
        output = channel.ask([self.host.settings.engine, *listing], timeout)
        if not output.ok:
            raise self.unreachable(output.error)
        return output.text.split()

    def _engine(self, doing: str, *words: str, timeout: float = _SECONDS) -> str:
        output = channel.ask([self.host.settings.engine, *words], timeout)
        if not output.ok:
            raise self.failure(doing, output.error)
        return output.text
