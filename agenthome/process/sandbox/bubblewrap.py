"""Confining a command with bubblewrap. If that cannot be done, the command does not run."""

import os
import shutil
from dataclasses import replace

from agenthome.errors import RefusedError
from agenthome.guard.interpreter import python_command
from agenthome.process import logged_run
from agenthome.process.sandbox import mounts, signal_relay
from agenthome.results import Command
from agenthome.runtimes.definition import Runtime
from agenthome.state import secrets, trust
from agenthome.state.agents import Record
from agenthome.state.context import Context

# A process namespace of its own keeps /proc from showing other agents' environments and files.
_ISOLATION = ("--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL", "--die-with-parent")

# Upkeep writes at the top of the git dir, which is read-only. The lead's git sees to it.
_NO_UPKEEP = "'gc.auto=0' 'maintenance.auto=false'"


def executable(record: Record) -> str:
    if found := shutil.which("bwrap"):
        return os.path.abspath(found)
    raise _unavailable(record, "bubblewrap (bwrap) was not found")


def confine(context: Context, record: Record, runtime: Runtime, command: Command) -> Command:
    trust.require(context, "sandbox")
    prefix = (
        *python_command(signal_relay.__name__),
        executable(record),
        *_ISOLATION,
        *([] if context.settings.sandbox.network else ["--unshare-net"]),
        *mounts.arguments(mounts.plan(context, record, runtime, command)),
        *("--chdir", str(command.cwd), "--"),
        *signal_relay.HEARING,
    )
    env = {name: value for name, value in command.env.items() if name != "SSH_AUTH_SOCK"}
    env["GIT_CONFIG_PARAMETERS"] = f"{_NO_UPKEEP} {env.get('GIT_CONFIG_PARAMETERS', '')}".strip()
    confined = Command((*prefix, *command.argv), command.cwd, env | {"TMPDIR": "/tmp"})
    # Tried first, since a failure of bubblewrap's own would pass for the command's.
    probe = replace(confined, argv=(*prefix, "/bin/sh", "-c", ":"))
    outcome = logged_run.run(probe, 30, secrets.current_and_former(record.home))
    if not outcome.ok:
        raise _unavailable(record, f"bubblewrap {outcome.summary}")
    return confined


def _unavailable(record: Record, why: str) -> RefusedError:
    return RefusedError(
        "sandbox_unavailable",
        f"{record.name} runs only in a sandbox, and {why}",
        "It needs Linux, bubblewrap, and user namespaces switched on. Nothing was run.",
    )
