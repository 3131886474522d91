"""Finding out whether a host has what agents need, and putting this release of agenthome on it.

That needs no root and no internet there.
"""

import json
import re
from pathlib import Path

from agenthome.errors import FailedError
from agenthome.git import runner
from agenthome.hosts.kinds.machine import Machine, home_expanded
from agenthome.hosts.link import channel
from agenthome.hosts.setup import bundle, release
from agenthome.project.config import schema
from agenthome.results.hosts import Requirement

REQUIREMENTS = ("python", "git", "tmux", "folder", "agenthome", "runtime")
_NEEDED_TO_INSTALL = ("python", "git", "folder")
_OLDEST = {"python": (3, 11), "git": runner.OLDEST, "tmux": (3, 0)}
_READ_SCRIPT = "import sys; exec(sys.stdin.buffer.read(int(sys.argv[1])))"


def check(machine: Machine, runtime: str = "sh") -> dict[str, Requirement]:
    """`runtime` is the name of the runtime's program."""
    questions = (
        f"{home_expanded(machine.settings.python)} -V",
        "git version",
        "tmux -V",
        'd=$data; while [ ! -e "$d" ]; do d=$(dirname "$d"); done; [ -w "$d" ] && echo "$data"',
        f'[ -x "{release.folder()}/bin/python" ] && echo {release.name()}',
        f"command -v {home_expanded(runtime)}",
    )
    script = "; ".join(f'echo "$({question} 2>/dev/null)"' for question in questions)
    ran = machine.run(script, has_worked=lambda ran: ran.ok and len(ran.lines) == len(questions))
    answers = zip(REQUIREMENTS, ran.lines, strict=True)
    return {name: _judge(machine, name, found, runtime) for name, found in answers}


def install(machine: Machine) -> None:
    host, checks = machine.host.name, check(machine)
    if failed := [checks[name] for name in _NEEDED_TO_INSTALL if not checks[name].ok]:
        message = f"on the host {host}, {'; '.join(item.detail for item in failed)}"
        hint = " ".join(dict.fromkeys(item.remedy for item in failed))
        raise FailedError("host_not_ready", message, hint)
    if not checks["agenthome"].ok:
        machine.announce(f"put agenthome on {host}")
        described = json.loads(_bootstrap(machine, "describe", bundle.of_library("packaging")))
        platform = schema.convert(described, bundle.Platform, host)
        _bootstrap(machine, "install", bundle.for_platform(platform))


def _judge(machine: Machine, name: str, found: str, runtime: str) -> Requirement:
    host = machine.host.name
    version = tuple(map(int, re.findall(r"\d+", found)[:2]))
    is_too_old = version and version < _OLDEST.get(name, ())
    if found and not is_too_old:
        return Requirement(name, True, found)
    if name == "agenthome":
        remedy = f"Run `agenthome host setup {host}`."
        return Requirement(name, False, f"{release.name()} is not installed", remedy)
    if name == "folder":
        remedy = machine.unwritable_home_remedy.format(host=host)
        return Requirement(name, False, "the user's home folder is not writable", remedy)
    if is_too_old:
        why = f"{found} is older than {'.'.join(map(str, _OLDEST[name]))}"
    elif name == "runtime":
        why = f"{runtime} was not found"
    else:
        program = machine.settings.python if name == "python" else name
        why = f"{program} was not found, or fails when it is run"
    add_it = "Install it there" if machine.is_shared else "Add it to the image"
    remedy = f"{add_it}, or list its folder under `path` in [hosts.{host}]."
    return Requirement(name, False, why, remedy)


def _bootstrap(machine: Machine, command: str, archive: bytes) -> bytes:
    source = Path(__file__).with_name("bootstrap.py").read_bytes()
    script = f'exec {home_expanded(machine.settings.python)} -I -c "$@" "{release.folder()}"'
    arguments = (_READ_SCRIPT, str(len(source)), command)
    timeouts = channel.TIMEOUTS.replace(in_silence=180)
    return machine.run(script, *arguments, stdin=[source, archive], timeouts=timeouts).raw
