"""Working out how to start an agent's runtime: its prompt, command line, folder and environment."""

import os
import shutil
from dataclasses import dataclass, field, replace

from agenthome.errors import InputError
from agenthome.project.agent import Agent
from agenthome.project.locate import Place
from agenthome.project.store import task_store
from agenthome.project.store.records import Record
from agenthome.results.agents import Command
from agenthome.sessions import conversation, messages, tmux, window
from agenthome.sessions.messages import Message
from agenthome.sessions.process import as_agent, environment
from agenthome.sessions.process.sandbox import bubblewrap
from agenthome.sessions.runtimes import allowed, definition, hooks, registry
from agenthome.sessions.runtimes.definition import Runtime, Start
from agenthome.util import files
from agenthome.util.value import Value


class Mode(Value):
    headless: bool = False
    resume: bool = False
    unattended: bool = False
    """Set by `run`, which deals with an agent that stops, so that no person is called for it."""
    timeout: float | None = None
    """After this many seconds, the supervisor stops the runtime and all that it has started."""


@dataclass(frozen=True)
class Plan:
    """All that the supervisor needs to run an agent."""

    place: Place
    record: Record
    command: Command
    lead_env: dict[str, str] = field(repr=False)
    """The variables of whoever ran `team up` that the agent or a hook may get."""
    mode: Mode
    has_adapter: bool
    has_prompt: bool
    conversation: str | None
    messages: tuple[str, ...]
    """The ids of the queued messages that are in the prompt."""
    is_resumed: bool = False


def prepare(agent: Agent, mode: Mode) -> Plan:
    """This also writes the runtime's files in the home."""
    runtime = registry.get(agent.context, agent.record.runtime)
    resumed = conversation.load(agent).id if mode.resume and runtime.adapter else None
    if mode.resume and not resumed:
        agent.note("it has no conversation to continue, so it starts a new one")
    if resumed and not mode.headless and runtime.adapter and runtime.adapter.resuming:
        _queue_reminder(agent)
        queued, prompt = [], None
    else:
        queued = messages.queued(agent) if runtime.takes_prompt else []
        prompt = _prompt(agent, queued, is_resumed=resumed is not None)
    conversation_id = resumed
    in_worktree = runtime.starts_in_worktree and agent.has_worktree
    command = Command(
        argv(agent, runtime, None if runtime.adapter else prompt),
        agent.worktree if in_worktree else agent.home,
        environment.for_agent(agent, window.PURPOSE, runtime.env),
    )
    if runtime.adapter:
        start = Start(
            command=command.argv,
            env=command.env,
            home=agent.home,
            cwd=command.cwd,
            root=agent.context.root,
            allowed=allowed.for_agent(agent),
            prompt=prompt,
            conversation=resumed,
            headless=mode.headless,
        )
        launch = runtime.adapter.launch(start)
        command = _configure(agent, command, launch)
        conversation_id = launch.conversation or resumed
    lead_env = environment.inherited([*runtime.env, *agent.context.settings.pass_env])
    return Plan(
        place=agent.context.place,
        record=agent.record,
        command=as_agent.confined(agent, runtime, command),
        lead_env=lead_env | {"PATH": os.environ.get("PATH", os.defpath)},
        mode=mode,
        has_adapter=runtime.adapter is not None,
        has_prompt=prompt is not None,
        conversation=conversation_id,
        messages=tuple(message.id for message in queued),
        is_resumed=resumed is not None,
    )


def require_programs(agent: Agent) -> None:
    tmux.executable()
    argv(agent, registry.get(agent.context, agent.record.runtime), None)
    if agent.record.sandbox:
        bubblewrap.executable(agent)


def has_work(agent: Agent) -> bool:
    return should_work_on_task(agent) or bool(messages.queued(agent))


def argv(agent: Agent, runtime: Runtime, prompt: str | None) -> tuple[str, ...]:
    """The runtime's own command line, with the absolute path of its program."""
    program, *arguments = definition.command_line(runtime, str(agent.home), prompt)
    if "/" in program:  # A relative path is resolved in the main checkout.
        program = str(agent.context.root / os.path.expanduser(program))
    # A runtime may be installed in the lead's virtualenv, which is not on the agent's PATH.
    path = shutil.which(program, path=environment.inherited()["PATH"]) or shutil.which(program)
    if path is None:
        name = agent.record.runtime
        raise InputError(
            "runtime_missing",
            f"{agent.name}'s runtime, {name}, needs '{program}', which was not found",
            f"Install it, or give its command under [runtimes.{name}] in agenthome.toml.",
        )
    return (os.path.abspath(path), *arguments)


def _configure(agent: Agent, command: Command, launch: definition.Launch) -> Command:
    hooks.write_script(agent)
    for path, text in launch.files.items():
        files.write(path, text)
    for note in launch.notes:
        agent.note(note)
    return replace(command, argv=(*command.argv, *launch.args), env=command.env | launch.env)


def should_work_on_task(agent: Agent) -> bool:
    return task_store.workable_assignment(agent) is not None


def _task_prompt(agent: Agent, *, is_resumed: bool) -> str:
    brief = agent.home / task_store.TASK_FILE
    again = f"You were restarted. Read {brief} again, since it may have changed, and carry on."
    return again if is_resumed else f"Read {brief} and do what it says."


def _queue_reminder(agent: Agent) -> None:
    """In place of a first prompt. A reminder that is still queued will do."""
    latest = task_store.workable_assignment(agent)
    is_reminded = any(message.about_task for message in messages.queued(agent))
    if latest and not is_reminded:
        # The lead's own messages come after it, since one may say not to carry on.
        text = _task_prompt(agent, is_resumed=True)
        messages.add(agent, text, latest.baseline.key, first=True)


def _prompt(agent: Agent, queued: list[Message], *, is_resumed: bool) -> str | None:
    parts = []
    if should_work_on_task(agent):
        parts.append(_task_prompt(agent, is_resumed=is_resumed))
    # A reminder of the task would only repeat the sentence above.
    if written := [message for message in queued if not (parts and message.about_task)]:
        parts.append(
            f"Message from your lead: {agent.context.masked(messages.as_prompt(agent, written))}"
        )
    return "\n\n".join(parts) or None
