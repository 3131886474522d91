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
from agenthome.results.agents import Agent
from agenthome.runtimes import registry
from agenthome.sessions import conversation, launch, tmux, window
from agenthome.sessions.agent_summary import describe
from agenthome.sessions.launch import Mode
from agenthome.state import agents, identity, locks, scrub, task_store, trust
from agenthome.state.agents import Record
from agenthome.state.context import Context
from agenthome.state.reachable_teams import Teams
from agenthome.util import parallel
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
    record: Record | None = None
    started: str | None = None
    """When it was started. None if it was already running."""
    verb: str = "start"
    error: AgenthomeError | None = None


def up(teams: Teams, names: Sequence[str] | None, mode: Mode, *, dry_run: bool) -> list[Agent]:
    attempts = []
    for context, name in teams.select(names, lambda context: _default_names(context, mode)):
        record = agents.get(context.store, name)  # A misspelt name starts nobody.
        own_mode = _as_before(context, record, mode) if names is None else mode
        attempts.append(_Attempt(context, record.name, own_mode))
    return _start_all(attempts, dry_run=dry_run)


def start(context: Context, names: Sequence[str]) -> list[Agent]:
    return _start_all([_Attempt(context, name, Mode()) for name in names], dry_run=False)


@on_host
def open_window_once(context: Context, record: Record, mode: Mode) -> None:
    """Start an agent that has work and was not started. The caller notices if it exits at once."""
    if window.last_launch(context, record) is None and launch.has_work(context, record):
        _open_window(_check(_Attempt(context, record.name, mode)))


def check_startable(context: Context, record: Record) -> None:
    """Check for tmux, trust, the runtime and bubblewrap. The agent need not exist yet."""
    trust.require(context, "pass_env", "allow_commands", "hooks.notify")
    if record.host:  # The programs must be there, and not here.
        return
    tmux.executable()
    launch.argv(context, record, registry.get(context, record.runtime), None)
    if record.sandbox:
        bubblewrap.executable(record)


def attach_command(context: Context, name: str) -> list[str]:
    record = agents.get(context.store, name)
    argv = _attach_command(context, record)
    if record.host is None:
        return argv
    program, *arguments = argv  # With -u, tmux draws in UTF-8 whatever the host's locale is.
    machine = hosts.lookup.machine_of(context, record)
    return machine.shell('exec "$@"', program, "-u", *arguments, terminal=True)


@on_host
def _attach_command(context: Context, record: Record) -> list[str]:
    last = window.last_launch(context, record)
    if last is None or not window.is_running(context, record):
        hint = f"Run `agenthome team up {record.name}`."
        raise InputError("not_running", f"{record.name} is not running", hint)
    return tmux.attach_command(last.pane)


def _default_names(context: Context, mode: Mode) -> list[str]:
    team = context.agents_in_scope()
    if any(record.host for record in team):
        hosts.glance.at(context, team)
    if mode.resume:
        team = [record for record in team if window.should_run(context, record)]
    # An agent that is being added or retired is left out, unless there is no other to start.
    chosen = [record for record in team if not record.operation] or team
    for record in (record for record in team if record not in chosen):
        context.warn(f"not started: {health.problems(context, record)[0].message}", record.name)
    names = []
    for record in chosen:
        needs_work = _as_before(context, record, mode).headless and not window.is_running(
            context, record
        )
        if needs_work and not launch.has_work(context, record):
            context.note("not started: it has no task to work on", record.name)
        else:
            names.append(record.name)
    return names


def _as_before(context: Context, record: Record, mode: Mode) -> Mode:
    """An agent that was interrupted in a headless run is resumed in one, with its timeout."""
    before = window.should_run(context, record) if mode.resume else None
    if before is None:
        return mode
    return replace(mode, headless=mode.headless or before.headless, timeout=before.timeout)


def _start_all(attempts: list[_Attempt], *, dry_run: bool) -> list[Agent]:
    attempts = [_unless_failed(_check, attempt) for attempt in attempts]
    remote = [attempt for attempt in attempts if attempt.record and attempt.record.host]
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
        describe(a.context, a.record, (f"{a.verb} {a.record.runtime}",) if a.started else ())
        for a in attempts
        if a.record and not a.error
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
    record = start_checks.load_startable(context, attempt.name)
    if record.host or window.is_running(context, record):
        return replace(attempt, record=record)
    health.require_not_on_other_branch(context, record)
    check_startable(context, record)
    if attempt.mode.headless:
        _check_headless(context, record)
    is_resumed = attempt.mode.resume and conversation.load(context, record).id
    verb = "resume" if is_resumed else "start"
    return replace(attempt, record=record, started=task_store.now(), verb=verb)


def _start_on_host(attempt: _Attempt, *, dry_run: bool) -> _Attempt:
    context, record = attempt.context, attempt.record
    assert record
    if dry_run and hosts.mirror.load(context, record).is_down:
        return replace(attempt, started=task_store.now())
    if not dry_run:
        scrub_hosts.catch_up(context, record)
    steps = _start_there(context, record, attempt.mode, dry_run)
    verb = "resume" if steps == (f"resume {record.runtime}",) else "start"
    return replace(attempt, started=task_store.now() if steps else None, verb=verb)


@on_host
def _start_there(context: Context, record: Record, mode: Mode, dry_run: bool) -> tuple[str, ...]:
    return _start_all([_Attempt(context, record.name, mode)], dry_run=dry_run)[0].steps


def _check_headless(context: Context, record: Record) -> None:
    if registry.get(context, record.runtime).adapter is None:
        message = (
            f"{record.name}'s runtime, {record.runtime}, has no headless mode that agenthome knows"
        )
        raise InputError("no_headless_mode", message, "Start it without --headless.")
    if not launch.has_work(context, record):
        hint = f"Assign one, or if it is blocked, answer it with `agenthome send {record.name}`."
        raise InputError("no_task", f"{record.name} has no task to work on", hint)


def _note_held_back_keys(attempts: list[_Attempt]) -> None:
    """One note for all the agents that lack the same variables."""
    lacking: dict[tuple[Context, tuple[str, ...]], list[str]] = {}
    for attempt in attempts:
        if attempt.record and attempt.started and not attempt.error:
            context, record = attempt.context, attempt.record
            keys = environment.held_back(context, record, registry.get(context, record.runtime).env)
            lacking.setdefault((context, keys), []).append(record.name)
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
        record = health.load_healthy(context, name)
        if window.is_running(context, record):  # Another `up` was quicker.
            return replace(attempt, started=None)
        context.emit(Event("step", f"start {record.runtime}", name))
        record = home_files.update_workplace(context, record)
        plan = launch.prepare(context, record, attempt.mode)
        scrub.new_keys(context.store, plan.lead_env)
        window.start(context, record, plan)
    return replace(attempt, record=record)


def _wait_for_start(attempts: list[_Attempt]) -> None:
    """Wait until each runtime has shown a sign of life, then a little longer in case it fails."""
    started = [(a.context, a.record) for a in attempts if a.record and a.started and not a.error]
    for seconds, is_pending in (
        (_START_TIMEOUT_SECONDS, _is_starting),
        (_EARLY_FAILURE_SECONDS, window.is_running),
    ):
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and any(is_pending(*agent) for agent in started):
            time.sleep(0.05)


def _is_starting(context: Context, record: Record) -> bool:
    return window.status(context, record).activity == "starting"


def _confirm(attempt: _Attempt) -> _Attempt:
    context, record = attempt.context, attempt.record
    if not (record and attempt.started):
        return attempt
    status = window.status(context, record)
    if status.activity == "waiting":
        context.warn(f"it is waiting for a person: {status.detail}", record.name)
    if status.activity != "stopped" or _has_finished(context, record, attempt, status.failed):
        return attempt
    (record.home / identity.LAUNCH).unlink(missing_ok=True)
    hint = "Fix what the output shows, then run the same `agenthome team up` again."
    if attempt.mode.resume:
        hint += " If the runtime no longer has the conversation, leave out --resume."
    raise FailedError(
        "runtime_exited",
        f"{record.name} exited right after starting: {status.detail}",
        hint,
        output="\n".join(window.output(context, record).splitlines()[-20:]),
    )


def _has_finished(context: Context, record: Record, attempt: _Attempt, failed: bool) -> bool:
    """Whether an agent that has already exited was just fast. An earlier run's work is no proof."""
    latest = task_store.assignment(context, record)
    words = filter(None, (latest.signal, latest.block)) if latest else ()
    if any(word.time >= str(attempt.started) for word in words):
        return True
    had_only_a_message = attempt.mode.headless and not launch.should_work_on_task(context, record)
    return had_only_a_message and not failed
