"""Running the commands in a project's settings: the hooks, and the check before landing."""

import json
import threading
from pathlib import Path

from agenthome.errors import AgenthomeError, FailedError
from agenthome.project import trust
from agenthome.project.agent import Agent
from agenthome.project.config import schema
from agenthome.project.context import Context
from agenthome.project.store import events, secrets
from agenthome.project.store.events import EventKind
from agenthome.project.store.records import Record
from agenthome.results.agents import Command, LoggedEvent
from agenthome.results.progress import Event
from agenthome.sessions.confinement import sandbox
from agenthome.sessions.process import as_agent, environment, tracking
from agenthome.sessions.process.as_agent import LoggedRun
from agenthome.util.text import now

NAMES = ("identity_create", "setup", "teardown", "identity_delete")
"""The hooks that run when an agent is added or retired."""

LEAD_IS_GONE = threading.Event()
"""Set on a host once the link to the lead has closed. A check then stops, and a hook goes on."""

_CHECKS = ("check", "land.check")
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
    script = command(agent.context, name)
    if not script:
        return
    require_trust(agent.context, name)
    folders = {"setup": agent.worktree, "teardown": agent.worktree, "notify": agent.context.root}
    log = agent.state_folder / "logs" / f"{name}.log"
    outcome = run_script(agent, name, script, folders.get(name, agent.home), log, stdin)
    if not outcome.ok:
        message = f"{agent.name}'s {name} hook {outcome.summary}"
        if outcome.status == _COMMAND_NOT_FOUND:
            hint = f"{_MISSING_PROGRAM} {hint}"
        if _is_confined(agent, name):
            hint = f"{sandbox.HINT} {hint}"
        hint, output = f"{hint} Its log is {log}", "\n".join(outcome.tail[-20:])
        raise FailedError("hook_failed", message, hint, log=str(log), output=output)


def notify(
    context: Context, agent: Agent | None, kind: EventKind, message: str, task: str | None
) -> None:
    """Tell a person that an agent needs them, or that a run has ended, through `hooks.notify`."""
    name = agent.name if agent else None
    event = LoggedEvent(now(), kind.value, name, task, context.masked(message))
    if agent is None:  # A hook always runs as some agent.
        home = context.store / "state" / "run"
        agent = Agent(context, Record("run", "run", "", "", True, "", home, context.root))
    run(agent, "notify", "Fix the hook.", json.dumps(schema.to_json_data(event)).encode() + b"\n")


def tell_lead(
    context: Context,
    kind: EventKind,
    message: str,
    task: str | None = None,
    agent: Agent | None = None,
) -> None:
    """Log an event, and notify. If the hook fails, that is only a warning."""
    events.append(context, kind, message, agent, task)
    try:
        # The hook runs here, with the rights of the lead, so not as an agent on a host.
        notify(context, None if agent and agent.host else agent, kind, message, task)
    except AgenthomeError as error:
        context.warn(f"nobody was notified: {error}")


def run_script(
    agent: Agent, name: str, script: str, cwd: Path, log: Path, stdin: bytes = b""
) -> LoggedRun:
    # If agenthome was killed during an earlier run of this script, that run may still be going.
    tracking.stop(agent, name)
    command = Command(("sh", "-c", script), cwd, environment.for_agent(agent, name, hook=True))
    if _is_confined(agent, name):
        if agent.record.sandbox and agent.context.settings.sandbox.network:
            command.env.update(_POETRY_IN_SANDBOX)
        command = sandbox.around_check(agent, command)
    return run_and_track(agent, name, command, log, stdin)


def run_and_track(
    agent: Agent, purpose: str, command: Command, log: Path, stdin: bytes = b""
) -> LoggedRun:
    """Run a command, show its output as it comes, and record the daemons that it leaves."""

    def show(line: str) -> None:
        agent.context.emit(Event("output", line, agent.name))

    def require_lead() -> None:
        if purpose in _CHECKS and LEAD_IS_GONE.is_set():
            raise FailedError("link_lost", "the lead is gone", "Run the same command again.")

    to_mask = secrets.to_mask_for(agent.store, agent.home)
    timeout = _NOTIFY_SECONDS if purpose == "notify" else agent.context.settings.command_timeout
    outcome = as_agent.run(command, timeout, to_mask, log, show, stdin, require_lead)
    tracking.remember(agent, purpose, outcome.left_running)
    return outcome


def _is_confined(agent: Agent, name: str) -> bool:
    return name in _RUN_AGENTS_CODE and sandbox.holds_code_of(agent)
