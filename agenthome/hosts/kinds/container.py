"""A podman or Docker container for each agent. The agent's files are in the container itself."""

from collections.abc import Sequence

import platformdirs

from agenthome.hosts.kinds import machine
from agenthome.hosts.kinds.machine import CLIENT_SECONDS, Condition, Machine, Resource
from agenthome.project.config import hosts

_SECONDS_TO_PULL = 1800


class Container(Machine):
    noun = "container"
    fixed_keys = ("engine",)

    def wrap(self, command: Sequence[str], *, terminal: bool) -> list[str]:
        return self._from_elsewhere("exec", "-it" if terminal else "-i", self.name, *command)

    def check_link(self) -> str:
        self.resources()
        return self.run_client([self.settings.engine, "--version"])

    def condition(self, timeout: float) -> Condition:
        # Unlike `inspect`, a listing tells a missing container from an engine that is down.
        if self.name not in self._names(f"name={self.name}", timeout):
            return Condition("missing", f"its container, {self.name}, no longer exists")
        fields = "--format={{.State.Status}} {{.State.OOMKilled}}"
        query = [self.settings.engine, "container", "inspect", fields, self.name]
        state, was_killed = self.run_client(query, "inspect a container").split()
        if state == "running":
            return Condition("running")
        if state == "paused":
            raise self.unreachable(f"the container {self.name} is paused")
        if was_killed == "true":
            why = f"it ran out of its {self.settings.memory} of memory"
            return Condition("stopped", f"its container is stopped: {why}", is_out_of_memory=True)
        return Condition("stopped", "its container is stopped")

    def create(self) -> None:
        settings, memory = self.settings, f"{hosts.mebibytes(self.settings.memory)}m"
        options = [
            *(f"--label={key}={value}" for key, value in self.labels.items()),
            f"--cpus={hosts.millicores(settings.cpus) / 1000}",
            *(f"--memory={memory}", f"--memory-swap={memory}"),
            *([f"--network={settings.network}"] if settings.network else []),
            *("--security-opt=no-new-privileges", "--entrypoint=sh", f"--name={self.name}"),
        ]
        if self.condition(CLIENT_SECONDS).state == "missing":
            argv = [settings.engine, "create", *options, settings.image, "-c", machine.IDLE]
            self.run_client(argv, f"make a container from {settings.image}", _SECONDS_TO_PULL)
        self.start()

    def start(self) -> None:
        self.run_client(self._from_elsewhere("start", self.name), f"start {self.name}")

    def stop(self) -> None:
        self.run_client([self.settings.engine, "stop", self.name], f"stop {self.name}")

    def remove(self) -> None:
        if self.condition(CLIENT_SECONDS).state != "missing":
            argv = [self.settings.engine, "rm", "--force", "--volumes", self.name]
            self.run_client(argv, f"remove {self.name}")

    def resources(self) -> list[Resource]:
        names = self._names(f"label={machine.TEAM_LABEL}={self.host.team}", 10)
        return [machine.labelled("container", n, f"{self.settings.engine} rm -f") for n in names]

    def _from_elsewhere(self, *words: str) -> list[str]:
        """When a process runs out of memory, podman leaves a file `oom` where it was started."""
        folder = platformdirs.user_cache_path("agenthome", ensure_exists=True)
        return ["sh", "-c", 'cd "$0" && exec "$@"', str(folder), self.settings.engine, *words]

    def _names(self, condition: str, timeout: float) -> list[str]:
        argv = [self.settings.engine, "ps", "--all", f"--filter={condition}", "--format={{.Names}}"]
        return self.run_client(argv, timeout=timeout).split()


MACHINE = Container
