"""Finding out whether a host has each thing that agents need."""

import os
import re

from agenthome.git import runner
from agenthome.hosts.kinds.machine import Machine, home_expanded
from agenthome.hosts.link import channel, exchange
from agenthome.hosts.link.channel import Patience
from agenthome.hosts.setup import release
from agenthome.results.hosts import Requirement

NAMES = ("python", "git", "tmux", "folder", "agenthome", "runtime")
_OLDEST = {"python": (3, 11), "git": runner.OLDEST, "tmux": (3, 0)}


def check(machine: Machine, program: str = "sh") -> list[Requirement]:
    """`program` is the runtime's."""
    questions = (
        f"{home_expanded(machine.host.settings.python)} -V",
        "git version",
        "tmux -V",
        'd=$data; while [ ! -e "$d" ]; do d=$(dirname "$d"); done; [ -w "$d" ] && echo "$data"',
        f'[ -x "$data/releases/{release.name()}/bin/python" ] && echo {release.name()}',
        f"command -v {home_expanded(program)}",
    )
    script = "; ".join(f'echo "$({question} 2>/dev/null)"' for question in questions)
    chunks: list[bytes] = []
    ended = channel.run(machine.script(script), [], chunks.append, Patience())
    lines = os.fsdecode(b"".join(chunks)).splitlines()
    if ended.status != 0 or len(lines) != len(NAMES):
        raise exchange.explain(machine, ended, Patience())
    return [_judge(machine, name, line, program) for name, line in zip(NAMES, lines, strict=True)]


def _judge(machine: Machine, name: str, found: str, program: str) -> Requirement:
    host = machine.host
    install = "Install it there" if machine.is_shared else "Add it to the image"
    remedy = f"{install}, or list its folder under `path` in [hosts.{host.name}]."
    command = {"python": host.settings.python, "runtime": program}.get(name, name)
    missing = f"{command} was not found" + (", or fails when it is run" if name in _OLDEST else "")
    if name == "agenthome":
        missing = f"{release.name()} is not installed"
        remedy = f"Run `agenthome host setup {host.name}`."
    elif name == "folder":
        missing, remedy = (
            "the user's home folder is not writable",
            "Give that user a writable HOME.",
        )
        if host.settings.kind == "kubernetes":
            remedy = f"In [hosts.{host.name}], set a `storage_class` that honours fsGroup."
    if not found:
        return Requirement(name, False, missing, remedy)
    version = tuple(map(int, re.findall(r"\d+", found)[:2]))
    if name in _OLDEST and version and version < _OLDEST[name]:
        oldest = ".".join(map(str, _OLDEST[name]))
        return Requirement(name, False, f"{found} is older than {oldest}", remedy)
    return Requirement(name, True, found)
