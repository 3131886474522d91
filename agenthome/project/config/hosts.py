"""A `[hosts.NAME]` table."""

import re
from typing import Any, Literal

from agenthome.errors import did_you_mean, invalid_file
from agenthome.project.config import schema

LOCAL = "local"
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}")
_SIZE = re.compile(r"(?i)(\d{1,7}(?:\.\d+)?) ?([MGT])i?B?")
_CPUS = re.compile(r"(\d{1,7}(?:\.\d+)?)(m?)")

# The kinds of host, and their keys. The first key is the address, which must be given.
_SHARED_BY_AGENTS = {"ssh": "target"}
_ONE_FOR_EACH_AGENT = {
    "container": "image engine cpus memory network",
    "kubernetes": "image context namespace storage_class storage cpus memory image_pull_policy "
    "start_timeout",
}
_KEYS = _SHARED_BY_AGENTS | _ONE_FOR_EACH_AGENT
_COMMON_KEYS = ("kind", "python", "path")
_GIVEN_TO_PROGRAMS = ("target", "image", "network", "context", "namespace", "python")


class HostSettings(schema.StrictTable, omit_defaults=True):
    kind: str
    python: str = "python3"
    path: tuple[str, ...] = ()
    target: str = ""
    engine: Literal["podman", "docker"] = "podman"
    image: str = ""
    cpus: float | str = 2.0
    memory: str = "4Gi"
    network: str = ""
    context: str = ""
    namespace: str = ""
    storage_class: str = ""
    storage: str = "10Gi"
    image_pull_policy: Literal["Always", "IfNotPresent", "Never"] | None = None
    start_timeout: int = 300

    @property
    def is_shared(self) -> bool:
        """Whether all of the team's agents on this host have one copy of the repo."""
        return self.kind in _SHARED_BY_AGENTS

    @property
    def address(self) -> str:
        return str(getattr(self, _KEYS[self.kind].split()[0]))


def mebibytes(size: str) -> int:
    """Docker and Kubernetes spell sizes differently: to one of them, `512m` is half a byte."""
    match = _SIZE.fullmatch(size)
    return int(float(match[1]) * 1024 ** "MGT".index(match[2].upper())) if match else 0


def millicores(cpus: float | str) -> int:
    match = _CPUS.fullmatch(str(cpus))
    return round(float(match[1]) * (1 if match[2] else 1000)) if match else 0


def check(name: str, given: dict[str, Any], host: HostSettings, where: object) -> None:
    if not _NAME.fullmatch(name) or name.lower() == LOCAL:
        hint = f"Use up to 40 letters, digits, '-' and '_'. '{LOCAL}' means this machine."
        raise invalid_file(where, f"'{name}' cannot be the name of a host", hint)
    if host.kind not in _KEYS:
        raise invalid_file(where, f"'hosts.{name}.kind' must be {' or '.join(map(repr, _KEYS))}")
    own = _KEYS[host.kind].split()
    known = [*own, *_COMMON_KEYS]
    for key in given:
        if key not in known:
            hint = did_you_mean(key, own, f"Its keys are: {', '.join(known)}.")
            why = f"'hosts.{name}.{key}' does not apply to the kind '{host.kind}'"
            raise invalid_file(where, why, hint)
    if not given.get(own[0]):
        raise invalid_file(where, f"'hosts.{name}.{own[0]}' is missing", "Add it.")
    for key in _GIVEN_TO_PROGRAMS:
        if given.get(key) and not re.fullmatch(r"[^\s-]\S*", given[key]):
            raise invalid_file(where, f"'hosts.{name}.{key}' must be one word, with no leading -")
    rules = [
        ("python", host.python, "the name or path of a program"),
        ("path", all(re.fullmatch(r"~?/[^:\n]*", p) for p in host.path), "absolute, or below ~/"),
        ("cpus", millicores(host.cpus) >= 10, "a number of cores, such as 2 or 0.5"),
        ("memory", mebibytes(host.memory), 'a size, such as "512Mi" or "4Gi"'),
        ("storage", mebibytes(host.storage), 'a size, such as "10Gi"'),
        ("start_timeout", host.start_timeout >= 1, "1 or more"),
    ]
    for key, is_valid, valid in rules:
        if not is_valid:
            raise invalid_file(where, f"'hosts.{name}.{key}' must be {valid}")
