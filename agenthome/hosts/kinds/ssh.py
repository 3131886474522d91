"""A machine that the user's own `ssh` can log in to."""

import shlex
import sys
from collections.abc import Sequence
from functools import cache

from agenthome.hosts.kinds.machine import Machine, Resource
from agenthome.hosts.link import call, channel
from agenthome.project import ssh_sockets
from agenthome.project.context import Context

_OPTIONS = (
    *("BatchMode=yes", "ServerAliveInterval=3", "ServerAliveCountMax=5", "RemoteCommand=none"),
    # The lead's keys stay here, whatever its ssh config says.
    *("ForwardAgent=no", "ForwardX11=no", "GSSAPIDelegateCredentials=no"),
)


class Ssh(Machine):
    def wrap(self, command: Sequence[str], *, terminal: bool) -> list[str]:
        target = self.settings.target
        options = (word for option in (*_OPTIONS, *_sharing(target)) for word in ("-o", option))
        return ["ssh", *options, "-t" if terminal else "-T", "--", target, shlex.join(command)]

    def check_link(self) -> str:
        self.run(":", timeouts=channel.TIMEOUTS.replace(to_connect=10))
        return f"ssh logs in to {self.settings.target}"

    def resources(self) -> list[Resource]:
        found = call.for_team(self, _resources_there, channel.TIMEOUTS.replace(to_connect=5))
        return [
            Resource(agent_id, what, shlex.join(["ssh", self.settings.target, shlex.join(argv)]))
            for agent_id, what, argv in found
        ]


def _resources_there(context: Context) -> list[tuple[str, str, list[str]]]:
    from agenthome.agents.archive import catalog

    retire = [sys.executable, "-m", "agenthome", "-C", str(context.root), "team", "retire"]
    found = [(a.id, f"the home {a.home}", [*retire, a.name, "--force"]) for a in context.agents()]
    for archive in catalog.scan(context)[0]:
        folder = str(catalog.folder(context, archive.id))
        found.append((archive.record.id, f"the archive {folder}", ["rm", "-r", folder]))
    return found


def _sharing(target: str) -> tuple[str, ...]:
    """Share one connection between commands, which makes each about ten times quicker."""
    if _shares_already(target) or not (folder := ssh_sockets.folder()):
        return ()
    return "ControlMaster=auto", f"ControlPath={folder}/%C", "ControlPersist=60"


@cache
def _shares_already(target: str) -> bool:
    return "\ncontrolpath " in channel.run_here(["ssh", "-G", "--", target], 5).text


MACHINE = Ssh
