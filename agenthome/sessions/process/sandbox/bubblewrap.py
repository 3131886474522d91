"""Confining a command with bubblewrap. If that cannot be done, the command does not run."""

import os
import shutil
from dataclasses import replace

from agenthome.errors import RefusedError
from agenthome.guard.interpreter import python_command
from agenthome.project import trust
from agenthome.project.agent import Agent
from agenthome.project.store import secrets
from agenthome.results.agents import Command
from agenthome.sessions.process import logged_run
from agenthome.sessions.process.sandbox import mounts, signal_relay
from agenthome.sessions.runtimes.definition import Runtime

# A separate process namespace stops /proc from showing other agents' environments and files.
_ISOLATION = ("--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL", "--die-with-parent")

# Git's automatic maintenance writes at the top of the git dir, which is read-only in the sandbox.
# The lead's git runs the maintenance instead.
_NO_MAINTENANCE = "'gc.auto=0' 'maintenance.auto=false'"

# These tools do not work without a cache, and the user's is read-only. The sandbox's /tmp lasts for
# one command, so Yarn, which runs packages from its cache, keeps that in the project.
_OWN_CACHES = {"GOCACHE": "/tmp/go-build"}
_OWN_PACKAGE_CACHES = {
    "npm_config_cache": "/tmp/npm",
    "BUN_INSTALL_CACHE_DIR": "/tmp/bun",
    "UV_CACHE_DIR": "/tmp/uv",
    "YARN_GLOBAL_FOLDER": "/tmp/yarn",
    "YARN_ENABLE_GLOBAL_CACHE": "false",
}


def executable(agent: Agent) -> str:
    if path := shutil.which("bwrap"):
        return os.path.abspath(path)
    raise _unavailable(agent, "bubblewrap (bwrap) was not found")


def confine(agent: Agent, runtime: Runtime, command: Command) -> Command:
    trust.require(agent.context, "sandbox")
    prefix = (
        *python_command(signal_relay.__name__),
        executable(agent),
        *_ISOLATION,
        *([] if agent.context.settings.sandbox.network else ["--unshare-net"]),
        *mounts.arguments(mounts.plan(agent, runtime, command)),
        *("--chdir", str(command.cwd), "--"),
        *signal_relay.RESET_SIGNALS,
    )
    env = {name: value for name, value in command.env.items() if name != "SSH_AUTH_SOCK"}
    git_parameters = env.get("GIT_CONFIG_PARAMETERS", "")
    env["GIT_CONFIG_PARAMETERS"] = f"{_NO_MAINTENANCE} {git_parameters}".strip()
    # With no network, the user's caches are the only source of packages, so they stay in use.
    env |= _OWN_CACHES | (_OWN_PACKAGE_CACHES if agent.context.settings.sandbox.network else {})
    confined = Command((*prefix, *command.argv), command.cwd, env | {"TMPDIR": "/tmp"})
    # Test the sandbox first. Otherwise, a bubblewrap failure would look like the command's failure.
    probe = replace(confined, argv=(*prefix, "/bin/sh", "-c", ":"))
    outcome = logged_run.run(probe, 30, secrets.current_and_former(agent.home))
    if not outcome.ok:
        raise _unavailable(agent, f"bubblewrap {outcome.summary}")
    return confined


def _unavailable(agent: Agent, why: str) -> RefusedError:
    return RefusedError(
        "sandbox_unavailable",
        f"{agent.name} runs only in a sandbox, and {why}",
        "The sandbox needs Linux, bubblewrap, and user namespaces switched on. Nothing was run.",
    )
