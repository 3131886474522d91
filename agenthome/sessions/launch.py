"""Working out how to start an agent's runtime: its prompt, command line, folder and environment."""

import os
import time

from agenthome.errors import InputError
from agenthome.project.agent import Agent
from agenthome.project.store import task_store
from agenthome.results.agents import Command
from agenthome.sessions import conversation, messages, models, tmux, window
from agenthome.sessions.confinement import choice, policy, relay, sandbox
from agenthome.sessions.messages import Message
from agenthome.sessions.process import environment
from agenthome.sessions.runtimes import hooks, registry
from agenthome.sessions.runtimes.base import Launch, LaunchMode, Runtime, option

_MODEL = "{model}"


def prepare(agent: Agent, mode: LaunchMode) -> Launch:
    """Make the launch, and write the runtime's files in the home."""
    runtime = registry.get(agent.context, agent.record.runtime)
    adapter = runtime.adapter
    resumed = conversation.load(agent).id if mode.resume and adapter else None
    if mode.resume and not resumed:
        agent.note("it has no conversation to continue, so it starts a new one")
    if resumed and not mode.headless and adapter and adapter.resuming:
        _queue_reminder(agent)
        queued, prompt = [], None
    else:
        queued = messages.queued(agent) if runtime.takes_prompt else []
        prompt = _prompt(agent, queued, is_resumed=resumed is not None)
    model = models.for_agent(agent)
    has_place_for_model = any(map(_takes_model, runtime.command))
    runtime = runtime.replace(command=_with_model(runtime, model))
    command = Command(
        _argv(agent, runtime, None if adapter else prompt),
        agent.worktree if runtime.starts_in_worktree and agent.has_worktree else agent.home,
        environment.for_agent(agent, window.PURPOSE, runtime.env),
    )
    if mode.headless or mode.unattended:  # Nobody is there to close an editor.
        command.env["GIT_EDITOR"] = "true"
    if model:
        command.env[models.VARIABLE] = model
        if not (has_place_for_model or runtime.model_flag):
            agent.note(f"no argument takes {_MODEL}, so the model is only in ${models.VARIABLE}")
    lead_env = environment.passed(agent.context, runtime.env)
    launch = Launch(
        place=agent.context.place,
        record=agent.record,
        mode=mode,
        command=command,
        lead_env=lead_env | {"PATH": os.environ.get("PATH", os.defpath)},
        has_adapter=adapter is not None,
        prompt=prompt,
        messages=tuple(message.id for message in queued),
        conversation=resumed,
        is_resumed=resumed is not None,
        time=time.time(),
        confined_by=choice.for_launch(agent, is_headless=mode.headless),
        model=None if has_place_for_model else model,
    )
    if launch.confined_by in ("runtime", "agenthome") and not agent.record.sandbox:
        for name in policy.missing_paths(agent):
            agent.warn(f"'{name}' in `sandbox.write` does not exist, so it cannot be written")
        launch = launch.adding((), {relay.VARIABLE: str(relay.folder(agent))})
        launch = launch.replace(relay_env=command.env)
    view = None
    # What a person approves for a lead, such as a commit on main, needs the real git dir.
    if launch.confined_by == "runtime" and (mode.headless or not agent.record.tracks_main):
        view = sandbox.git_view_prefix(agent, command.cwd)
    launch = launch.replace(has_git_view=view is not None)
    if adapter:
        hooks.write_script(agent)
        launch = adapter.configure(agent, launch)
    if view:
        argv = (*view, *launch.command.argv)
        launch = launch.replace(command=Command(argv, command.cwd, launch.command.env))
    elif agent.record.sandbox or launch.confined_by == "agenthome":
        launch = launch.replace(command=sandbox.around_runtime(agent, runtime, launch.command))
    return launch


def require_programs(agent: Agent) -> None:
    tmux.executable()
    _argv(agent, registry.get(agent.context, agent.record.runtime), None)
    if agent.record.sandbox:
        sandbox.require_bubblewrap(agent)


def has_work(agent: Agent) -> bool:
    return should_work_on_task(agent) or bool(messages.queued(agent))


def should_work_on_task(agent: Agent) -> bool:
    return task_store.workable_assignment(agent) is not None


def _takes_model(argument: str) -> bool:
    """One with white space may be a script, which would run a model that a repo names as code."""
    return _MODEL in argument and len(argument.split()) == 1


def _with_model(runtime: Runtime, model: str | None) -> tuple[str, ...]:
    """With no model, an argument that has `{model}` is left out, along with its option."""
    program, *arguments = runtime.command
    if not any(map(_takes_model, arguments)):
        flag = None if runtime.adapter else runtime.model_flag
        return (*runtime.command, *(option(flag, model) if flag else ()))
    words = [program]
    for word in arguments:
        if not _takes_model(word):
            words.append(word)
        elif model:
            words.append(word.replace(_MODEL, model))
        elif not word.startswith("-") and words[-1].startswith("-"):
            words.pop()
    return tuple(words)


def _argv(agent: Agent, runtime: Runtime, prompt: str | None) -> tuple[str, ...]:
    """The runtime's own command line, with the absolute path of its program."""
    words = runtime.command
    if prompt is None:
        words = tuple(word for word in words if word != "{prompt}")
    elif "{prompt}" not in words:
        words += runtime.prompt
    shell = os.environ.get("SHELL") or "/bin/sh"
    values = {"{home}": str(agent.home), "{prompt}": prompt, "{shell}": shell}
    program, *arguments = (values.get(word) or word for word in words)
    path = registry.find_program(agent.context, program)
    if path is None:
        name = agent.record.runtime
        message = f"{agent.name}'s runtime, {name}, needs '{program}', which was not found"
        hint = f"Install it, or give its command under [runtimes.{name}] in agenthome.toml."
        raise InputError("runtime_missing", message, hint)
    return (path, *arguments)


def _prompt(agent: Agent, queued: list[Message], *, is_resumed: bool) -> str | None:
    parts = []
    if should_work_on_task(agent):
        parts.append(_task_prompt(agent, is_resumed=is_resumed))
        queued = [message for message in queued if not message.about_task]  # They say the same.
    if queued:
        text = agent.context.masked(messages.as_prompt(agent, queued))
        parts.append(f"Message from your lead: {text}")
    return "\n\n".join(parts) or None


def _task_prompt(agent: Agent, *, is_resumed: bool) -> str:
    brief = agent.home / task_store.TASK_FILE
    if is_resumed:
        return f"You were restarted. Read {brief} again, since it may have changed, and carry on."
    return f"Read {brief} and do what it says."


def _queue_reminder(agent: Agent) -> None:
    """Queue the task in place of a first prompt. A reminder that is still queued will do."""
    latest = task_store.workable_assignment(agent)
    if latest and not any(message.about_task for message in messages.queued(agent)):
        # The lead's own messages come after it, since one may say not to carry on.
        messages.add(agent, _task_prompt(agent, is_resumed=True), latest.baseline.key, first=True)
