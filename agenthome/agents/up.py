"""`team up`. An agent is checked before anything is run as that agent."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from agenthome.agents.summary import describe
from agenthome.agents.workspace import health, home_files
from agenthome.errors import (
    AgenthomeError,
    FailedError,
    InputError,
    collecting,
    combined,
    short_list,
)
from agenthome.project import trust
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.reachable_teams import Teams
from agenthome.project.site import at_site
from agenthome.project.store import identity, locks, scrub, task_store
from agenthome.results.agents import AgentSummary
from agenthome.sessions import conversation, launch, tmux, window
from agenthome.sessions.confinement import choice
from agenthome.sessions.process import environment
from agenthome.sessions.runtimes import registry
from agenthome.sessions.runtimes.base import LaunchMode
from agenthome.util import parallel
from agenthome.util.text import now
from agenthome.util.value import Value

# Long enough for a runtime to fail because of a bad flag or a missing library.
_EARLY_FAILURE_SECONDS = 1.0
_START_TIMEOUT_SECONDS = 30


class _Started(Value):
    """What starting one agent did, or would do."""

    resumes: bool = False
    held_back: tuple[str, ...] = ()
    """The variables that look like keys, and that it does not get."""
    time: str = ""


def up(
    teams: Teams, names: Sequence[str] | None, mode: LaunchMode, *, dry_run: bool
) -> list[AgentSummary]:
    selected = teams.select(names, lambda context: _default_names(context, mode))
    agents = [context.agent(name) for context, name in selected]  # A misspelt name starts nobody.
    modes = {agent: _as_before(agent, mode) if names is None else mode for agent in agents}
    return _start_all(modes, dry_run=dry_run)


def start(context: Context, names: Sequence[str]) -> list[AgentSummary]:
    return _start_all({context.agent(name): LaunchMode() for name in names}, dry_run=False)


@at_site
def open_window_once(agent: Agent, mode: LaunchMode) -> None:
    """Start an agent that has work and was not started. The caller notices if it exits at once."""
    if window.last_launch(agent) is None and launch.has_work(agent):
        _open_window(health.load_startable(agent.context, agent.name), mode, False)


def check_startable(agent: Agent, *, is_unattended: bool = False) -> None:
    """The agent need not exist yet. A host looks for a sandbox only when the agent starts."""
    trust.require(agent.context, "pass_env", "allow_commands", "hooks.notify")
    agent.site.check(start=True)
    if is_unattended and not agent.host:
        choice.for_launch(agent, is_headless=True)


@at_site
def attach_command(agent: Agent) -> list[str]:
    last = window.last_launch(agent)
    if last is None or not window.is_running(agent):
        hint = f"Run `agenthome team up {agent.name}`."
        raise InputError("not_running", f"{agent.name} is not running", hint)
    return tmux.attach_command(last.pane)


def _default_names(context: Context, mode: LaunchMode) -> list[str]:
    team = context.agents_in_scope()
    context.sites.poll(team)
    if mode.resume:
        team = [agent for agent in team if agent.site.session().should_run]
    # An agent that is being added or retired is left out, unless there is no other to start.
    chosen = [agent for agent in team if not agent.operation] or team
    for agent in (agent for agent in team if agent not in chosen):
        agent.warn(f"not started: {health.problems(agent)[0].message}")
    names = []
    for agent in chosen:
        needs_work = _as_before(agent, mode).headless and not agent.site.session().is_running
        if needs_work and not launch.has_work(agent):
            agent.note("not started: it has no task to work on")
        else:
            names.append(agent.name)
    return names


def _as_before(agent: Agent, mode: LaunchMode) -> LaunchMode:
    """An agent that was interrupted in a headless run is resumed in one, with its timeout."""
    before = agent.site.session()
    if not (mode.resume and before.should_run):
        return mode
    return mode.replace(headless=mode.headless or before.headless, timeout=before.timeout)


def _start_all(modes: dict[Agent, LaunchMode], *, dry_run: bool) -> list[AgentSummary]:
    """On each machine, all windows are opened first, so that the runtimes load side by side."""
    started: dict[Agent, _Started] = {}
    errors: dict[Agent, AgenthomeError] = {}

    def start_together(agents: list[Agent]) -> None:
        for agent in agents:
            with collecting(errors, agent):
                if begun := _begin(agent, modes[agent], dry_run):
                    started[agent] = begun
        opened = [agent for agent in agents if agent in started and not dry_run]
        wait_for = [agent.name for agent in opened]
        for agent in opened:
            with collecting(errors, agent):
                _confirm(agent, modes[agent], started[agent].time, wait_for)
            wait_for = []

    by_machine = defaultdict(list)
    for agent in modes:
        by_machine[agent.record.machine_key].append(agent)
    parallel.each(start_together, list(by_machine.values()))
    _note_held_back_keys(started)
    team = [_describe(agent, started.get(agent)) for agent in modes if agent not in errors]
    if errors:
        failed = [(agent.name, errors[agent]) for agent in modes if agent in errors]
        error = combined(failed, "start", "not_started", agents=team)
        if team and not dry_run:
            error.advice += f" These are up: {short_list((agent.name for agent in team), 20)}."
        raise error
    return team


def _describe(agent: Agent, begun: _Started | None) -> AgentSummary:
    if begun is None:
        return describe(agent)
    step = f"{'resume' if begun.resumes else 'start'} {agent.record.runtime}"
    return replace(describe(agent, (step,)), resumed=begun.resumes)


def _begin(agent: Agent, mode: LaunchMode, dry_run: bool) -> _Started | None:
    """None if it is running already."""
    agent = health.load_startable(agent.context, agent.name)
    if not dry_run:
        return agent.site.call(_open_window, mode, False)
    would = agent.site.look(_open_window, mode, True)
    return would or (None if agent.site.session().is_running else _Started())


def _open_window(agent: Agent, mode: LaunchMode, dry_run: bool) -> _Started | None:
    health.require_ready(agent)
    if window.is_running(agent):
        return None
    health.require_not_on_other_branch(agent)
    check_startable(agent, is_unattended=mode.headless)
    runtime = registry.get(agent.context, agent.record.runtime)
    if mode.headless and runtime.adapter is None:
        whose = f"{agent.name}'s runtime, {agent.record.runtime},"
        message = f"{whose} has no headless mode that agenthome knows"
        raise InputError("no_headless_mode", message, "Start it without --headless.")
    if mode.headless and not launch.has_work(agent):
        hint = f"Assign one, or if it is blocked, answer it with `agenthome send {agent.name}`."
        raise InputError("no_task", f"{agent.name} has no task to work on", hint)
    resumes = bool(mode.resume and conversation.load(agent).id)
    started = _Started(resumes, environment.held_back(agent, runtime.env), now())
    if dry_run:
        return started
    with locks.agent(agent.context, agent.name, "starting"):
        agent = health.load_healthy(agent.context, agent.name)
        if window.is_running(agent):  # Another `up` was quicker.
            return None
        agent.announce(f"start {agent.record.runtime}")
        agent = home_files.update_workplace(agent)
        plan = launch.prepare(agent, mode)
        if plan.confined_by in ("runtime", "agenthome") and not agent.record.ran_confined:
            agent = agent.replace(ran_confined=True).save()
        scrub.new_keys(agent.store, plan.lead_env)
        window.start(agent, plan)
    return started


def _note_held_back_keys(started: dict[Agent, _Started]) -> None:
    """One note for all the agents that lack the same variables."""
    lacking = defaultdict(list)
    for agent, begun in started.items():
        lacking[agent.context, begun.held_back].append(agent.name)
    for (context, keys), names in lacking.items():
        if keys:
            context.note(
                f"not passed to {short_list(names)}: {short_list(keys, 20)}. "
                "List any that an agent needs in `pass_env`"
            )


@at_site
def _confirm(agent: Agent, mode: LaunchMode, since: str, wait_for: list[str]) -> None:
    """Raise if the runtime exited at once. `wait_for` names agents that were started with it."""
    _wait_for_start(list(filter(None, map(agent.context.find_agent, wait_for))))
    status = window.session(agent)
    if status.activity == "waiting":
        agent.warn(f"it is waiting for a person: {status.detail}")
    if status.activity != "stopped" or _has_finished(agent, mode, since, status.failed):
        return
    (agent.home / identity.LAUNCH).unlink(missing_ok=True)
    hint = "Fix what the output shows, then run the same command again."
    if mode.resume:
        hint += " If the runtime no longer has the conversation, leave out --resume."
    message = f"{agent.name} exited right after starting: {status.detail}"
    output = "\n".join(window.output(agent).splitlines()[-20:])
    raise FailedError("runtime_exited", message, hint, output=output)


def _wait_for_start(agents: list[Agent]) -> None:
    """Wait until each runtime has shown a sign of life, then a little longer in case it fails."""
    deadline = time.monotonic() + _START_TIMEOUT_SECONDS
    for agent in agents:
        parallel.wait_for(partial(_has_started, agent), deadline - time.monotonic(), 0.05)
    parallel.wait_for(lambda: not any(map(window.is_running, agents)), _EARLY_FAILURE_SECONDS, 0.05)


def _has_started(agent: Agent) -> bool:
    return window.session(agent).activity != "starting"


def _has_finished(agent: Agent, mode: LaunchMode, since: str, failed: bool) -> bool:
    """Whether an agent that has already exited was just fast. An earlier run's work is no proof."""
    latest = task_store.assignment(agent)
    words = filter(None, (latest.signal, latest.facts.block)) if latest else ()
    if any(word.time >= since for word in words):
        return True
    had_only_a_message = mode.headless and not launch.should_work_on_task(agent)
    return had_only_a_message and not failed
