"""Working out how to start an agent's runtime: its prompt, command line, folder and environment."""

import os
import shutil
from dataclasses import dataclass, field, replace

from agenthome.errors import InputError
from agenthome.process import as_agent, environment
from agenthome.results.agents import Command
from agenthome.runtimes import allowed, definition, hooks, registry
from agenthome.runtimes.definition import Runtime, Start
from agenthome.sessions import conversation, messages, window
from agenthome.sessions.messages import Message
from agenthome.state import task_store
from agenthome.state.agents import Record
from agenthome.state.context import Context
from agenthome.state.locate import Place
from agenthome.util import files


@dataclass(frozen=True)
class Mode:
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


def prepare(context: Context, record: Record, mode: Mode) -> Plan:
    """This also writes the runtime's files in the home."""
    runtime = registry.get(context, record.runtime)
    resumed = conversation.load(context, record).id if mode.resume and runtime.adapter else None
    if mode.resume and not resumed:
        context.note("it has no conversation to continue, so it starts a new one", record.name)
    if resumed and not mode.headless and runtime.adapter and runtime.adapter.resuming:
        _queue_reminder(context, record)
        queued, prompt = [], None
    else:
        queued = messages.queued(context, record) if runtime.takes_prompt else []
        prompt = _prompt(context, record, queued, is_resumed=resumed is not None)
    conversation_id = resumed
    in_worktree = runtime.starts_in_worktree and record.has_worktree
    command = Command(
        argv(context, record, runtime, None if runtime.adapter else prompt),
        record.worktree if in_worktree else record.home,
        environment.for_agent(context, record, window.PURPOSE, runtime.env),
    )
    if runtime.adapter:
        start = Start(
            command=command.argv,
            env=command.env,
            home=record.home,
            cwd=command.cwd,
            root=context.root,
            allowed=allowed.for_agent(context, record),
            prompt=prompt,
            conversation=resumed,
            headless=mode.headless,
        )
        launch = runtime.adapter.launch(start)
        command = _configure(context, record, command, launch)
        conversation_id = launch.conversation or resumed
    lead_env = environment.inherited([*runtime.env, *context.settings.pass_env])
    return Plan(
        place=context.place,
        record=record,
        command=as_agent.confined(context, record, runtime, command),
        lead_env=lead_env | {"PATH": os.environ.get("PATH", os.defpath)},
        mode=mode,
        has_adapter=runtime.adapter is not None,
        has_prompt=prompt is not None,
        conversation=conversation_id,
        messages=tuple(message.id for message in queued),
        is_resumed=resumed is not None,
    )


def has_work(context: Context, record: Record) -> bool:
    return should_work_on_task(context, record) or bool(messages.queued(context, record))


def argv(context: Context, record: Record, runtime: Runtime, prompt: str | None) -> tuple[str, ...]:
    """The runtime's own command line, with the absolute path of its program."""
    program, *arguments = definition.command_line(runtime, str(record.home), prompt)
    if "/" in program:  # A relative path is resolved in the main checkout.
        program = str(context.root / os.path.expanduser(program))
    # A runtime may be installed in the lead's virtualenv, which is not on the agent's PATH.
    path = shutil.which(program, path=environment.inherited()["PATH"]) or shutil.which(program)
    if path is None:
        raise InputError(
            "runtime_missing",
            f"{record.name}'s runtime, {record.runtime}, needs '{program}', which was not found",
            f"Install it, or give its command under [runtimes.{record.runtime}] in agenthome.toml.",
        )
    return (os.path.abspath(path), *arguments)


def _configure(
    context: Context, record: Record, command: Command, launch: definition.Launch
) -> Command:
    hooks.write_script(context, record)
    for path, text in launch.files.items():
        files.write(path, text)
    for note in launch.notes:
        context.note(note, record.name)
    return replace(command, argv=(*command.argv, *launch.args), env=command.env | launch.env)


def should_work_on_task(context: Context, record: Record) -> bool:
    latest = task_store.assignment(context, record)
    return latest is not None and latest.state.is_workable


def _task_prompt(record: Record, *, is_resumed: bool) -> str:
    brief = record.home / task_store.TASK_FILE
    again = f"You were restarted. Read {brief} again, since it may have changed, and carry on."
    return again if is_resumed else f"Read {brief} and do what it says."


def _queue_reminder(context: Context, record: Record) -> None:
    """In place of a first prompt. A reminder that is still queued will do."""
    latest = task_store.assignment(context, record)
    is_reminded = any(message.about_task for message in messages.queued(context, record))
    if latest and latest.state.is_workable and not is_reminded:
        # The lead's own messages come after it, since one may say not to carry on.
        text = _task_prompt(record, is_resumed=True)
        messages.add(context, record, text, latest.task.id, first=True)


def _prompt(
    context: Context, record: Record, queued: list[Message], *, is_resumed: bool
) -> str | None:
    parts = []
    if should_work_on_task(context, record):
        parts.append(_task_prompt(record, is_resumed=is_resumed))
    # A reminder of the task would only repeat the sentence above.
    if written := [message for message in queued if not (parts and message.about_task)]:
        parts.append(
            f"Message from your lead: {context.masked(messages.as_prompt(record, written))}"
        )
    return "\n\n".join(parts) or None
