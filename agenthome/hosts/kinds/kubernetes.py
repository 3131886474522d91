"""A Pod for each agent, with the agent's files on a volume claim of the same name."""

import json
import os
import shlex
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec

from agenthome.errors import FailedError, InputError
from agenthome.hosts.kinds import machine
from agenthome.hosts.kinds.machine import CLIENT_SECONDS, Condition, Machine, Resource
from agenthome.hosts.link import channel
from agenthome.project.config import hosts

Object = dict[str, Any]

_CLAIM, _CONTAINER = "PersistentVolumeClaim", "agent"
_HOME, _USER = "/agent", 1000
# An agent mostly waits for its model, so it reserves little of the CPU that it may use.
_RESERVED_MILLICORES = 250
_WILL_NOT_START = ("ErrImage", "ImagePullBackOff", "InvalidImageName", "CreateContainerConfigError")


class Kubernetes(Machine):
    noun = "Pod"
    fixed_keys = ("context", "namespace")
    unwritable_home_remedy = "In [hosts.{host}], set a `storage_class` that honours fsGroup."

    def wrap(self, command: Sequence[str], *, terminal: bool) -> list[str]:
        where = ("-it" if terminal else "-i", "-c", _CONTAINER, self.name)
        return self._kubectl("exec", *where, "--", *command)

    def check_link(self) -> str:
        self.resources()
        both = [self._claim(), self._pod(has_claim=True)]
        self._create({"apiVersion": "v1", "kind": "List", "items": both}, "--dry-run=server")
        cluster = self.settings.context or "the cluster"
        return f"{cluster} accepts the Pod in {self.settings.namespace}"

    def resolved_settings(self) -> hosts.HostSettings:
        settings = self.settings
        view = channel.run_here(self._kubectl("config", "view", "--minify", "-o=json"), 60)
        if not view.ok and "KUBERNETES_SERVICE_HOST" in os.environ and not settings.context:
            return settings  # Inside a cluster, kubectl has no contexts.
        if not view.ok:
            hint = "Set the host's `context` to one of those in `kubectl config get-contexts`."
            raise InputError("no_context", f"kubectl has no cluster to use: {view.stderr}", hint)
        current = json.loads(view.text)["contexts"][0]
        namespace = settings.namespace or current["context"].get("namespace", "default")
        return msgspec.structs.replace(settings, context=current["name"], namespace=namespace)

    def condition(self, timeout: float) -> Condition:
        found = self._own(timeout)
        if "Pod" in found:
            return self._condition_of(found["Pod"])
        if _CLAIM in found:
            return Condition("stopped", "its Pod was deleted")
        return Condition("missing", f"its volume claim, {self.name}, no longer exists")

    def create(self) -> None:
        if self.agent:  # The Pod for a check needs no volume.
            self._create(self._claim())
        self.start()

    def start(self) -> None:
        if self.condition(CLIENT_SECONDS).state == "stopped":
            self.stop()  # A Pod that has ended cannot run again.
        self._create(self._pod(has_claim=self.agent is not None))
        if why := self._wait_until_running():
            why += self._warnings_about_claim()
            with suppress(FailedError):
                self.stop()  # The next try then has the settings as they are by then.
            hint = f"Fix that, or [hosts.{self.host.name}], then run the same command again."
            message = f"{self.agent_name} could not start on {self.host.name}, since {why}"
            raise FailedError("pod_not_started", message, hint)

    def stop(self) -> None:
        self._delete("pod")

    def remove(self) -> None:
        self._delete("pod,pvc")

    def resources(self) -> list[Resource]:
        found = self._get("pods,pvc", f"--selector={machine.TEAM_LABEL}={self.host.team}")
        names = ((item["kind"], item["metadata"]["name"]) for item in found)
        delete = shlex.join(self._kubectl("delete"))
        return [machine.labelled(kind, name, f"{delete} {kind.lower()}") for kind, name in names]

    def _wait_until_running(self) -> str | None:
        """Returns why the Pod does not run, if it does not."""
        deadline = time.monotonic() + self.settings.start_timeout
        while pod := self._own(CLIENT_SECONDS).get("Pod"):
            state, detail, _ = self._condition_of(pod)
            if state == "running":
                return None
            waits_for = _container_state(pod).get("waiting", {}).get("reason", "")
            is_hopeless = state == "stopped" or waits_for.startswith(_WILL_NOT_START)
            if is_hopeless or time.monotonic() > deadline:
                return detail
            self.announce(detail)
            time.sleep(0.5)
        return "it was deleted"

    def _condition_of(self, pod: Object) -> Condition:
        status, state = pod["status"], _container_state(pod)
        if "deletionTimestamp" in pod["metadata"]:
            return Condition("stopped", "its Pod is being deleted")
        if status.get("phase") in ("Failed", "Succeeded") or "terminated" in state:
            ending = status if "reason" in status else state.get("terminated", {})
            if ending.get("reason") == "OOMKilled":
                why = f"its Pod ran out of its {self.settings.memory} of memory"
                return Condition("stopped", why, is_out_of_memory=True)
            return Condition("stopped", f"its Pod has ended: {_reason(ending)}")
        if "running" in state:
            return Condition("running")
        unmet = (c for c in status.get("conditions", ()) if c["status"] == "False")
        cause = _reason(state.get("waiting") or next(unmet, {}))
        if "Image" in cause.partition(":")[0]:
            return Condition("starting", f"its Pod lacks the image {self.settings.image}: {cause}")
        return Condition("starting", f"its Pod is pending: {cause}")

    def _warnings_about_claim(self) -> str:
        """The Pod only says that its claim is not bound. The claim's events say why."""
        about = f"involvedObject.kind={_CLAIM},involvedObject.name={self.name}"
        with suppress(FailedError):
            claim = self._own(CLIENT_SECONDS).get(_CLAIM, {})
            if claim.get("status", {}).get("phase") == "Pending":
                for event in self._get("events", f"--field-selector={about}")[-1:]:
                    return f". Its volume claim is pending: {event['message']}"
        return ""

    def _claim(self) -> Object:
        spec: Object = {
            "accessModes": ["ReadWriteOnce"],
            "resources": {"requests": {"storage": f"{hosts.mebibytes(self.settings.storage)}Mi"}},
            "storageClassName": self.settings.storage_class or None,
        }
        return self._object(_CLAIM, spec)

    def _pod(self, *, has_claim: bool) -> Object:
        settings = self.settings
        cpu, memory = hosts.millicores(settings.cpus), f"{hosts.mebibytes(settings.memory)}Mi"
        no_privileges = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
        container = {
            "name": _CONTAINER,
            "image": settings.image,
            "imagePullPolicy": settings.image_pull_policy,
            "command": ["sh", "-c", machine.IDLE],
            "env": [{"name": "HOME", "value": _HOME}],
            "volumeMounts": [{"name": "home", "mountPath": _HOME}],
            "resources": {
                "limits": {"cpu": f"{cpu}m", "memory": memory},
                "requests": {"cpu": f"{min(cpu, _RESERVED_MILLICORES)}m", "memory": memory},
            },
            "securityContext": no_privileges,
        }
        volume = {"persistentVolumeClaim": {"claimName": self.name}}
        spec = {
            "automountServiceAccountToken": False,
            "enableServiceLinks": False,
            "restartPolicy": "Never",  # The Pod's status then keeps the reason that it ended.
            "terminationGracePeriodSeconds": 10,
            "securityContext": {
                "runAsNonRoot": True,
                **dict.fromkeys(("runAsUser", "runAsGroup", "fsGroup"), _USER),
                # By default, each start would make every file writable for the group.
                "fsGroupChangePolicy": "OnRootMismatch",
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "containers": [container],
            "volumes": [{"name": "home", **(volume if has_claim else {"emptyDir": {}})}],
        }
        return self._object("Pod", spec)

    def _object(self, kind: str, spec: Object) -> Object:
        metadata = {"name": self.name, "labels": self.labels}
        return {"apiVersion": "v1", "kind": kind, "metadata": metadata, "spec": spec}

    def _own(self, timeout: float) -> dict[str, Object]:
        found = self._get("pod,pvc", self.name, "--ignore-not-found", timeout=timeout)
        return {item["kind"]: item for item in found}

    def _get(self, *words: str, timeout: float = 10) -> list[Object]:
        text = self.run_client(self._kubectl("get", *words, "-o=json"), timeout=timeout)
        found: Object = json.loads(text or '{"items": []}')
        return list(found.get("items", [found]))

    def _create(self, manifest: Object, *flags: str) -> None:
        argv = self._kubectl("create", *flags, "--filename=-")
        ran = channel.run_here(argv, CLIENT_SECONDS, json.dumps(manifest).encode())
        if not ran.ok and "(AlreadyExists)" not in ran.stderr:
            raise self.failure(f"make {self.name}", ran.stderr)

    def _delete(self, kinds: str) -> None:
        argv = self._kubectl("delete", kinds, self.name, "--ignore-not-found")
        self.run_client(argv, f"delete {self.name}")

    def _kubectl(self, *words: str) -> list[str]:
        flags = {"context": self.settings.context, "namespace": self.settings.namespace}
        return ["kubectl", *(f"--{flag}={value}" for flag, value in flags.items() if value), *words]


def _container_state(pod: Object) -> Object:
    """A cluster may add containers of its own to a Pod."""
    statuses = pod["status"].get("containerStatuses", ())
    return next((status["state"] for status in statuses if status["name"] == _CONTAINER), {})


def _reason(part: Object) -> str:
    words = filter(None, (part.get("reason"), part.get("message")))
    return ": ".join(words).rstrip(". ") or "no reason is given"


MACHINE = Kubernetes
