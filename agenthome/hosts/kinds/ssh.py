"""A machine that the user's own `ssh` can log in to."""

import os
import shlex
from collections.abc import Sequence
from functools import cache

import platformdirs

from agenthome.hosts.kinds.machine import Machine
from agenthome.hosts.link import channel

_OPTIONS = (
    *("BatchMode=yes", "ServerAliveInterval=3", "ServerAliveCountMax=5", "RemoteCommand=none"),
    # The lead's keys stay here, whatever its ssh config says.
    *("ForwardAgent=no", "ForwardX11=no", "GSSAPIDelegateCredentials=no"),
)
# The limit for a socket's path on macOS, less the 40 characters of %C and ssh's own suffix.
_LONGEST_SOCKET_FOLDER = 104 - 60


class Ssh(Machine):
    def wrap(self, command: Sequence[str], *, terminal: bool) -> list[str]:
        target = self.host.settings.target
        options = (word for option in (*_OPTIONS, *_sharing(target)) for word in ("-o", option))
        return ["ssh", *options, "-t" if terminal else "-T", "--", target, shlex.join(command)]

    def check_link(self) -> str:
        ended = channel.run(self.script(":"), [], lambda _: None, channel.Patience(to_connect=10))
        if not ended.arrived:
            raise self.unreachable(ended.error)
        return f"ssh logs in to {self.host.settings.target}"


def _sharing(target: str) -> tuple[str, ...]:
    """Share one connection between commands, which makes each about ten times quicker."""
    folder = platformdirs.user_cache_path("agenthome") / "ssh"
    is_usable = len(os.fsencode(folder)) <= _LONGEST_SOCKET_FOLDER and "%" not in str(folder)
    if not is_usable or _shares_already(target):
        return ()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return "ControlMaster=auto", f'ControlPath="{folder}/%C"', "ControlPersist=60"


@cache
def _shares_already(target: str) -> bool:
    return "\ncontrolpath " in channel.ask(["ssh", "-G", "--", target], 5).text
