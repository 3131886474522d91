"""Running the commands in a project's settings: the hooks, and the check before landing."""

from dataclasses import replace
from pathlib import Path

from agenthome.errors import FailedError
from agenthome.project import trust
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store import secrets
from agenthome.results.agents import Command
from agenthome.results.progress import Event
from agenthome.sessions.process import daemons, environment, logged_run
from agenthome.sessions.process.sandbox import bubblewrap
from agenthome.sessions.runtimes import registry

NAMES = ("identity_create", "setup", "teardown", "identity_delete")
"""The hooks that run when an agent is added or retired."""

SANDBOX_HINT = "It ran in the agent's sandbox. The [sandbox] settings can give it what it lacks."

_RUN_AGENTS_CODE = ("setup", "teardown", "land.check")
# Poetry keeps a virtualenv in its cache, which a sandbox cannot write.
_POETRY_IN_SANDBOX = {"POETRY_CACHE_DIR": "/tmp/poetry", "POETRY_VIRTUALENVS_IN_PROJECT": "true"}
_NOTIFY_SECONDS = 60
_COMMAND_NOT_FOUND = 127
_MISSING_PROGRAM = "Check that each program that the hook runs is installed, and is on PATH."


def command(context: Context, name: str) -> str:
    text: str = getattr(context.settings.hooks, name)
    return text.strip()


def require_trust(context: Context, *names: str) -> None:
    """Refuse before anything is created if one of these hooks is set but not approved."""
    if any(command(context, name) for name in names):
        trust.require(context, *(f"hooks.{name}" for name in names), "pass_env")


def run(agent: Agent, name: str, hint: str, stdin: bytes = b"") -> None:
    """Run a hook, if it is set. `hint` tells the user what to do if it fails."""
    if not command(agent.context, name):
        return
    require_trust(agent.context, name)
    cwd = agent.home if name.startswith("identity") else agent.worktree
    log = agent.state_folder / "logs" / f"{name}.log"
    script = command(agent.context, name)
    outcome = run_script(
        agent, name, script, agent.context.root if name == "notify" else cwd, log, stdin
    )
    if not outcome.ok:
        message = f"{agent.name}'s {name} hook {outcome.summary}"
        if outcome.status == _COMMAND_NOT_FOUND:
            hint = f"{_MISSING_PROGRAM} {hint}"
        if _is_confined(agent, name):
            hint = f"{SANDBOX_HINT} {hint}"
        raise FailedError("hook_failed", message, f"{hint} Its log is {log}", log=str(log))


def run_script(
    agent: Agent,
    name: str,
    script: str,
    cwd: Path,
    log: Path,
    stdin: bytes = b"",
) -> logged_run.Outcome:
    # If agenthome was killed during an earlier run of this script, that run may still be going.
    daemons.stop(agent, name)
    env = environment.for_agent(agent, name, hook=True)
    command = Command(("sh", "-c", script), cwd, env)
    if _is_confined(agent, name):
        command = _in_sandbox(agent, command)
    return run_and_track(agent, name, command, log, stdin)


def run_and_track(
    agent: Agent, purpose: str, command: Command, log: Path, stdin: bytes = b""
) -> logged_run.Outcome:
    def show(line: str) -> None:
        agent.context.emit(Event("output", line, agent.name))

    to_mask = secrets.to_mask_for(agent.store, agent.home)
    timeout = _NOTIFY_SECONDS if purpose == "notify" else agent.context.settings.command_timeout
    outcome = logged_run.run(command, timeout, to_mask, log, show, stdin)
    daemons.remember(agent, purpose, outcome.left_running)
    return outcome


def _is_confined(agent: Agent, name: str) -> bool:
    return agent.record.sandbox and name in _RUN_AGENTS_CODE


def _in_sandbox(agent: Agent, command: Command) -> Command:
    if agent.context.settings.sandbox.network:
        command = replace(command, env={**command.env, **_POETRY_IN_SANDBOX})
    return bubblewrap.confine(agent, registry.built_in("shell"), command)
