"""Putting this release of agenthome on a host, with no root and no internet there."""

import json
from pathlib import Path

from agenthome.errors import FailedError
from agenthome.hosts.kinds.machine import Machine, home_expanded
from agenthome.hosts.link import channel, exchange
from agenthome.hosts.link.channel import Patience
from agenthome.hosts.setup import bundle, release, requirements
from agenthome.project.config import schema
from agenthome.project.context import Context
from agenthome.results.progress import Event

_NEEDED = ("python", "git", "folder")
_READ_SCRIPT = "import sys; exec(sys.stdin.buffer.read(int(sys.argv[1])))"
_PATIENCE = Patience(in_silence=180)


def install(context: Context, machine: Machine) -> None:
    checks = {check.name: check for check in requirements.check(machine)}
    if failed := [checks[name] for name in _NEEDED if not checks[name].ok]:
        message = f"on the host {machine.host.name}, {'; '.join(c.detail for c in failed)}"
        hint = " ".join(dict.fromkeys(check.remedy for check in failed))
        raise FailedError("host_not_ready", message, hint)
    if checks["agenthome"].ok:
        return
    context.emit(Event("step", f"put agenthome on {machine.host.name}"))
    described = json.loads(_bootstrap(machine, "describe", bundle.of_library("packaging")))
    platform = schema.convert(described, bundle.Platform, machine.host.name)
    _bootstrap(machine, "install", bundle.for_platform(platform))


def _bootstrap(machine: Machine, command: str, archive: bytes) -> bytes:
    source = Path(__file__).with_name("bootstrap.py").read_bytes()
    python = home_expanded(machine.host.settings.python)
    script = f'exec {python} -I -c "$@" "$data/releases/{release.name()}"'
    argv = machine.script(script, _READ_SCRIPT, str(len(source)), command)
    chunks: list[bytes] = []
    ended = channel.run(argv, [source, archive], chunks.append, _PATIENCE)
    if ended.status != 0:
        raise exchange.explain(machine, ended, _PATIENCE)
    return b"".join(chunks)
