"""`team up`. An agent is checked before anything is run as that agent."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from agenthome import hosts
from agenthome.credentials import scrub_hosts
from agenthome.errors import (
    AgenthomeError,
    FailedError,
    InputError,
    combined,
    disk_errors,
    short_list,
)
from agenthome.hosts.dispatch import on_host
from agenthome.process import bubblewrap, environment
from agenthome.progress import Event
from agenthome.results.agents import AgentSummary
from agenthome.runtimes import registry
from agenthome.sessions import conversation, launch, tmux, window
from agenthome.sessions.agent_summary import describe
from agenthome.sessions.launch import Mode
from agenthome.state import identity, locks, scrub, task_store, trust
from agenthome.state.agent import Agent
from agenthome.state.context import Context
from agenthome.state.reachable_teams import Teams
from agenthome.util import parallel
from agenthome.util.text import now
from agenthome.workspace import health, home_files, start_checks

# Long enough for a runtime to fail because of a bad flag or a missing library.
_EARLY_FAILURE_SECONDS = 1.0
_START_TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class _Attempt:
    """One agent's way through `up`. Once it has an error, the later stages skip it."""

    context: Context
    name: str
    mode: Mode
    agent: Agent | None = None
    started: str | None = None
    """When it was started. None if it was already running."""
    verb: str = "start"
    error: AgenthomeError | None = None


def up(
    teams: Teams, names: Sequence[str] | None, mode: Mode, *, dry_run: bool
) -> list[AgentSummary]:
    attempts = []
    for context, name in teams.select(names, lambda context: _default_names(context, mode)):
        agent = context.agent(name)  # A misspelt name starts nobody.
        own_mode = _as_before(agent, mode) if names is None else mode
        attempts.append(_Attempt(context, agent.name, own_mode))
    return _start_all(attempts, dry_run=dry_run)


def start(context: Context, names: Sequence[str]) -> list[AgentSummary]:
    return _start_all([_Attempt(context, name, Mode()) for name in names], dry_run=False)


@on_host
def open_window_once(agent: Agent, mode: Mode) -> None:
    """Start an agent that has work and was not started. The caller notices if it exits at once."""
    if window.last_launch(agent) is None and launch.has_work(agent):
        _open_window(_check(_Attempt(agent.context, agent.name, mode)))


def check_startable(agent: Agent) -> None:
    """Check for tmux, trust, the runtime and bubblewrap. The agent need not exist yet."""
    trust.require(agent.context, "pass_env", "allow_commands", "hooks.notify")
    if agent.host:  # The programs must be there, and not here.
        return
    tmux.executable()
    launch.argv(agent, registry.get(agent.context, agent.record.runtime), None)
    if agent.record.sandbox:
        bubblewrap.executable(agent)


def attach_command(context: Context, name: str) -> list[str]:
    agent = context.agent(name)
    argv = _attach_command(agent)
    if agent.host is None:
        return argv
    program, *arguments = argv  # With -u, tmux draws in UTF-8 whatever the host's locale is.
    machine = hosts.lookup.machine_of(agent)
    return machine.shell('exec "$@"', program, "-u", *arguments, terminal=True)


@on_host
def _attach_command(agent: Agent) -> list[str]:
    last = window.last_launch(agent)
    if last is None or not window.is_running(agent):
        hint = f"Run `agenthome team up {agent.name}`."
        raise InputError("not_running", f"{agent.name} is not running", hint)
    return tmux.attach_command(last.pane)


def _default_names(context: Context, mode: Mode) -> list[str]:
    team = context.agents_in_scope()
    if any(agent.host for agent in team):
        hosts.glance.at(context, team)
    if mode.resume:
        team = [agent for agent in team if window.should_run(agent)]
    # An agent that is being added or retired is left out, unless there is no other to start.
    chosen = [agent for agent in team if not agent.operation] or team
    for agent in (agent for agent in team if agent not in chosen):
        agent.warn(f"not started: {health.problems(agent)[0].message}")
    names = []
    for agent in chosen:
        needs_work = _as_before(agent, mode).headless and not window.is_running(agent)
        if needs_work and not launch.has_work(agent):
            agent.note("not started: it has no task to work on")
        else:
            names.append(agent.name)
    return names


def _as_before(agent: Agent, mode: Mode) -> Mode:
    """An agent that was interrupted in a headless run is resumed in one, with its timeout."""
    before = window.should_run(agent) if mode.resume else None
    if before is None:
        return mode
    return replace(mode, headless=mode.headless or before.headless, timeout=before.timeout)


def _start_all(attempts: list[_Attempt], *, dry_run: bool) -> list[AgentSummary]:
    attempts = [_unless_failed(_check, attempt) for attempt in attempts]
    remote = [attempt for attempt in attempts if attempt.agent and attempt.agent.host]
    local = [attempt for attempt in attempts if attempt not in remote]
    _note_held_back_keys(local)
    if not dry_run:
        local = [_unless_failed(_open_window, attempt) for attempt in local]
        _wait_for_start(local)
        local = parallel.each(partial(_unless_failed, _confirm), local)
    remote = parallel.each(
        partial(_unless_failed, partial(_start_on_host, dry_run=dry_run)), remote
    )
    ended = {attempt.name: attempt for attempt in (*local, *remote)}
    attempts = [ended[attempt.name] for attempt in attempts]
    team = [
        describe(a.agent, (f"{a.verb} {a.agent.record.runtime}",) if a.started else ())
        for a in attempts
        if a.agent and not a.error
    ]
    if errors := {attempt.name: attempt.error for attempt in attempts if attempt.error}:
        error = combined(errors, "start", "not_started", agents=team)
        if team and not dry_run:
            error.advice += f" These are up: {short_list((agent.name for agent in team), 20)}."
        raise error
    return team


def _unless_failed(stage: Callable[[_Attempt], _Attempt], attempt: _Attempt) -> _Attempt:
    try:
        with disk_errors():
            return attempt if attempt.error else stage(attempt)
    except AgenthomeError as error:
        return replace(attempt, error=error)


def _check(attempt: _Attempt) -> _Attempt:
    context = attempt.context
    agent = start_checks.load_startable(context, attempt.name)
    if agent.host or window.is_running(agent):
        return replace(attempt, agent=agent)
    health.require_not_on_other_branch(agent)
    check_startable(agent)
    if attempt.mode.headless:
        _check_headless(agent)
    is_resumed = attempt.mode.resume and conversation.load(agent).id
    verb = "resume" if is_resumed else "start"
    return replace(attempt, agent=agent, started=now(), verb=verb)


def _start_on_host(attempt: _Attempt, *, dry_run: bool) -> _Attempt:
    agent = attempt.agent
    assert agent
    if dry_run and hosts.mirror.load(agent).is_down:
        return replace(attempt, started=now())
    if not dry_run:
        scrub_hosts.catch_up(agent)
    steps = _start_there(agent, attempt.mode, dry_run)
    verb = "resume" if steps == (f"resume {agent.record.runtime}",) else "start"
    return replace(attempt, started=now() if steps else None, verb=verb)


@on_host
def _start_there(agent: Agent, mode: Mode, dry_run: bool) -> tuple[str, ...]:
    return _start_all([_Attempt(agent.context, agent.name, mode)], dry_run=dry_run)[0].steps


def _check_headless(agent: Agent) -> None:
    runtime = agent.record.runtime
    if registry.get(agent.context, runtime).adapter is None:
        message = f"{agent.name}'s runtime, {runtime}, has no headless mode that agenthome knows"
        raise InputError("no_headless_mode", message, "Start it without --headless.")
    if not launch.has_work(agent):
        hint = f"Assign one, or if it is blocked, answer it with `agenthome send {agent.name}`."
        raise InputError("no_task", f"{agent.name} has no task to work on", hint)


def _note_held_back_keys(attempts: list[_Attempt]) -> None:
    """One note for all the agents that lack the same variables."""
    lacking: dict[tuple[Context, tuple[str, ...]], list[str]] = {}
    for attempt in attempts:
        if attempt.agent and attempt.started and not attempt.error:
            context, agent = attempt.context, attempt.agent
            keys = environment.held_back(agent, registry.get(context, agent.record.runtime).env)
            lacking.setdefault((context, keys), []).append(agent.name)
    for (context, keys), names in lacking.items():
        if keys:
            context.note(
                f"not passed to {short_list(names)}: {short_list(keys, 20)}. "
                "List any that an agent needs in `pass_env`"
            )


def _open_window(attempt: _Attempt) -> _Attempt:
    context, name = attempt.context, attempt.name
    if not attempt.started:
        return attempt
    with locks.agent(context, name, "starting"):
        agent = health.load_healthy(context, name)
        if window.is_running(agent):  # Another `up` was quicker.
            return replace(attempt, started=None)
        context.emit(Event("step", f"start {agent.record.runtime}", name))
        agent = home_files.update_workplace(agent)
        plan = launch.prepare(agent, attempt.mode)
        scrub.new_keys(context.store, plan.lead_env)
        window.start(agent, plan)
    return replace(attempt, agent=agent)


def _wait_for_start(attempts: list[_Attempt]) -> None:
    """Wait until each runtime has shown a sign of life, then a little longer in case it fails."""
    started = [a.agent for a in attempts if a.agent and a.started and not a.error]
    for seconds, is_pending in (
        (_START_TIMEOUT_SECONDS, _is_starting),
        (_EARLY_FAILURE_SECONDS, window.is_running),
    ):
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and any(is_pending(agent) for agent in started):
            time.sleep(0.05)


def _is_starting(agent: Agent) -> bool:
    return window.status(agent).activity == "starting"


def _confirm(attempt: _Attempt) -> _Attempt:
    agent = attempt.agent
    if not (agent and attempt.started):
        return attempt
    status = window.status(agent)
    if status.activity == "waiting":
        agent.warn(f"it is waiting for a person: {status.detail}")
    if status.activity != "stopped" or _has_finished(agent, attempt, status.failed):
        return attempt
    (agent.home / identity.LAUNCH).unlink(missing_ok=True)
    hint = "Fix what the output shows, then run the same `agenthome team up` again."
    if attempt.mode.resume:
        hint += " If the runtime no longer has the conversation, leave out --resume."
    raise FailedError(
        "runtime_exited",
        f"{agent.name} exited right after starting: {status.detail}",
        hint,
        output="\n".join(window.output(agent).splitlines()[-20:]),
    )


def _has_finished(agent: Agent, attempt: _Attempt, failed: bool) -> bool:
    """Whether an agent that has already exited was just fast. An earlier run's work is no proof."""
    latest = task_store.assignment(agent)
    words = filter(None, (latest.signal, latest.facts.block)) if latest else ()
    if any(word.time >= str(attempt.started) for word in words):
        return True
    had_only_a_message = attempt.mode.headless and not launch.should_work_on_task(agent)
    return had_only_a_message and not failed
