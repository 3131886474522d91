"""The Kubernetes objects of one agent, and what their status means."""

from typing import Any

from agenthome.hosts.kinds.machine import IDLE, Condition, Machine
from agenthome.project.config import hosts

Object = dict[str, Any]

CONTAINER = "agent"
_HOME, _USER = "/agent", 1000
# An agent mostly waits for its model, so it reserves little of the CPU that it may use.
_RESERVED_MILLICORES = 250
_WILL_NOT_START = ("ErrImage", "ImagePullBackOff", "InvalidImageName", "CreateContainerConfigError")


def claim(machine: Machine) -> Object:
    settings = machine.host.settings
    spec = {
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": f"{hosts.mebibytes(settings.storage)}Mi"}},
        **({"storageClassName": settings.storage_class} if settings.storage_class else {}),
    }
    return _object(machine, "PersistentVolumeClaim", spec)


def pod(machine: Machine, *, has_claim: bool) -> Object:
    settings = machine.host.settings
    cpu, memory = hosts.millicores(settings.cpus), f"{hosts.mebibytes(settings.memory)}Mi"
    container = {
        "name": CONTAINER,
        "image": settings.image,
        "imagePullPolicy": settings.image_pull_policy,
        "command": ["sh", "-c", IDLE],
        "env": [{"name": "HOME", "value": _HOME}],
        "volumeMounts": [{"name": "home", "mountPath": _HOME}],
        "resources": {
            "limits": {"cpu": f"{cpu}m", "memory": memory},
            "requests": {"cpu": f"{min(cpu, _RESERVED_MILLICORES)}m", "memory": memory},
        },
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    volume = {"persistentVolumeClaim": {"claimName": machine.name}}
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
    return _object(machine, "Pod", spec)


def condition(machine: Machine, found: Object) -> Condition:
    status, state = found["status"], _container_state(found)
    if "deletionTimestamp" in found["metadata"]:
        return Condition("stopped", "its Pod is being deleted")
    if status.get("phase") in ("Failed", "Succeeded") or "terminated" in state:
        ending = status if "reason" in status else state.get("terminated", {})
        if ending.get("reason") == "OOMKilled":
            limit = machine.host.settings.memory
            return Condition("stopped", f"its Pod ran out of its {limit} of memory", True)
        return Condition("stopped", f"its Pod has ended: {_reason(ending)}")
    if "running" in state:
        return Condition("running")
    unmet = (c for c in status.get("conditions", ()) if c["status"] == "False")
    cause = _reason(state.get("waiting") or next(unmet, {}))
    if "Image" in cause.partition(":")[0]:
        return Condition(
            "starting", f"its Pod lacks the image {machine.host.settings.image}: {cause}"
        )
    return Condition("starting", f"its Pod is pending: {cause}")


def will_not_start(found: Object) -> bool:
    reason: str = _container_state(found).get("waiting", {}).get("reason", "")
    return reason.startswith(_WILL_NOT_START)


def _container_state(found: Object) -> Object:
    """A cluster may add containers of its own to a Pod."""
    statuses = found["status"].get("containerStatuses", ())
    return next((status["state"] for status in statuses if status["name"] == CONTAINER), {})


def _reason(part: Object) -> str:
    words = filter(None, (part.get("reason"), part.get("message")))
    return ": ".join(words).rstrip(". ") or "no reason is given"


def _object(machine: Machine, kind: str, spec: Object) -> Object:
    metadata = {"name": machine.name, "labels": machine.labels}
    return {"apiVersion": "v1", "kind": kind, "metadata": metadata, "spec": spec}
