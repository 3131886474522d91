"""A Pod for each agent, with the agent's files on a volume claim of the same name."""

import json
import os
import shlex
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

import msgspec

from agenthome.errors import FailedError, InputError
from agenthome.hosts.kinds import pod_spec
from agenthome.hosts.kinds.machine import TEAM_LABEL, Condition, Machine, Made
from agenthome.hosts.kinds.pod_spec import Object
from agenthome.hosts.link import channel
from agenthome.project.config.hosts import HostSettings

_SECONDS = 60
_DELETED = Condition("stopped", "it was deleted")
_CLAIM = "PersistentVolumeClaim"


def with_current_context(settings: HostSettings) -> HostSettings:
    """An agent must stay in its cluster and namespace when the user switches kubectl's context."""
    view = channel.ask([*_kubectl(settings), "config", "view", "--minify", "-o=json"], _SECONDS)
    if not view.ok and "KUBERNETES_SERVICE_HOST" in os.environ and not settings.context:
        return settings  # Inside a cluster, kubectl has no contexts.
    if not view.ok:
        hint = "Set the host's `context` to one of those in `kubectl config get-contexts`."
        raise InputError("no_context", f"kubectl has no cluster to use: {view.error}", hint)
    current = json.loads(view.text)["contexts"][0]
    namespace = settings.namespace or current["context"].get("namespace", "default")
    return msgspec.structs.replace(settings, context=current["name"], namespace=namespace)


class Kubernetes(Machine):
    noun = "Pod"

    def wrap(self, command: Sequence[str], *, terminal: bool) -> list[str]:
        where = ("-it" if terminal else "-i", "-c", pod_spec.CONTAINER, self.name)
        return [*_kubectl(self.host.settings), "exec", *where, "--", *command]

    def check_link(self) -> str:
        self.made_for_team()
        both = [pod_spec.claim(self), pod_spec.pod(self, has_claim=True)]
        self._create({"apiVersion": "v1", "kind": "List", "items": both}, "--dry-run=server")
        settings = self.host.settings
        return f"{settings.context or 'the cluster'} accepts the Pod in {settings.namespace}"

    def condition(self, timeout: float) -> Condition:
        found = self._own(timeout)
        if "Pod" in found:
            return pod_spec.condition(self, found["Pod"])
        if _CLAIM in found:
            return Condition("stopped", "its Pod was deleted")
        return Condition("missing", f"its volume claim, {self.name}, no longer exists")

    def create(self, on_wait: Callable[[str], object], *, for_check: bool = False) -> None:
        if not for_check:
            self._create(pod_spec.claim(self))
        self._start(on_wait, has_claim=not for_check)

    def start(self, on_wait: Callable[[str], object]) -> None:
        self._start(on_wait, has_claim=True)

    def stop(self) -> None:
        self._delete("pod")

    def remove(self) -> None:
        self._delete("pod,pvc")

    def made_for_team(self) -> list[Made]:
        delete = shlex.join([*_kubectl(self.host.settings), "delete"])
        found = self._get("pods,pvc", f"--selector={TEAM_LABEL}={self.host.team}", timeout=10)
        names = ((item["kind"], item["metadata"]["name"]) for item in found)
        return [Made(kind, name, f"{delete} {kind.lower()} {name}") for kind, name in names]

    def _start(self, on_wait: Callable[[str], object], *, has_claim: bool) -> None:
        if self.condition(_SECONDS).state == "stopped":
            self.stop()  # A Pod that has ended cannot run again.
        self._create(pod_spec.pod(self, has_claim=has_claim))
        deadline = time.monotonic() + self.host.settings.start_timeout
        while True:
            pod = self._own(_SECONDS).get("Pod")
            state, detail, _ = pod_spec.condition(self, pod) if pod else _DELETED
            if state == "running":
                return
            is_hopeless = not pod or state == "stopped" or pod_spec.will_not_start(pod)
            if is_hopeless or time.monotonic() > deadline:
                break
            on_wait(detail)
            time.sleep(0.5)
        detail += self._warnings_about_claim()
        with suppress(FailedError):
            self.stop()  # The next try then has the settings as they are by then.
        hint = f"Fix that, or [hosts.{self.host.name}], then run the same command again."
        message = f"{self.agent} could not start on {self.host.name}, since {detail}"
        raise FailedError("pod_not_started", message, hint)

    def _warnings_about_claim(self) -> str:
        """The Pod only says that its claim is not bound. The claim's events say why."""
        about = f"involvedObject.kind={_CLAIM},involvedObject.name={self.name}"
        with suppress(FailedError):
            if self._own(_SECONDS).get(_CLAIM, {}).get("status", {}).get("phase") == "Pending":
                for event in self._get("events", f"--field-selector={about}", timeout=10)[-1:]:
                    return f". Its volume claim is pending: {event['message']}"
        return ""

    def _own(self, timeout: float) -> dict[str, Object]:
        found = self._get("pod,pvc", self.name, "--ignore-not-found", timeout=timeout)
        return {item["kind"]: item for item in found}

    def _get(self, *words: str, timeout: float) -> list[Object]:
        output = channel.ask([*_kubectl(self.host.settings), "get", *words, "-o=json"], timeout)
        if not output.ok:
            raise self.unreachable(output.error)
        found: Object = json.loads(output.text or '{"items": []}')
        return list(found.get("items", [found]))

    def _create(self, manifest: Object, *flags: str) -> None:
        argv = [*_kubectl(self.host.settings), "create", *flags, "--filename=-"]
        output = channel.ask(argv, _SECONDS, json.dumps(manifest).encode())
        if not output.ok and "(AlreadyExists)" not in output.error:
            raise self.failure(f"make {self.name}", output.error)

    def _delete(self, kinds: str) -> None:
        argv = [*_kubectl(self.host.settings), "delete", kinds, self.name, "--ignore-not-found"]
        if not (output := channel.ask(argv, _SECONDS)).ok:
            raise self.failure(f"delete {self.name}", output.error)


def _kubectl(settings: HostSettings) -> list[str]:
    flags = {"context": settings.context, "namespace": settings.namespace}
    return ["kubectl", *(f"--{flag}={value}" for flag, value in flags.items() if value)]
