"""For `doctor`: the runtimes on this machine that are signed out, or cannot be confined."""

import shutil
from collections.abc import Iterator
from contextlib import suppress

from agenthome.backlog import definition
from agenthome.errors import AgenthomeError
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store import secrets, task_store
from agenthome.results.project import Problem
from agenthome.sessions import accounts
from agenthome.sessions.confinement import sandbox
from agenthome.sessions.process import environment
from agenthome.sessions.runtimes import base, registry


def in_use(context: Context) -> Iterator[Problem]:
    return _problems(context, _needed(context), _needed(context, for_login=True))


def by_default(context: Context) -> Iterator[Problem]:
    """The runtime that `new` would start, if nothing needs it yet. That is only worth a note."""
    needed = _needed(context)
    try:
        unused = {registry.installed(context)} - needed
    except AgenthomeError as error:
        if not (needed or context.settings.hosts):
            context.note(f"`new` cannot start an agent yet: {error.with_hint}")
        return
    yield from _problems(context, unused, unused)


def _needed(context: Context, *, for_login: bool = False) -> set[str]:
    here = [agent for agent in context.scan_agents()[0] if not agent.host]
    names = {agent.record.runtime for agent in here if not (for_login and _has_key(agent))}
    with suppress(AgenthomeError):
        profiles = {task.spec.profile for task in task_store.backlog(context) if task.is_to_do}
        names |= {definition.runtime_of(context, profile) for profile in profiles}
    return names


def _has_key(agent: Agent) -> bool:
    """An agent that has a key among its secrets may need no login."""
    return any(name != secrets.GIT_TOKEN for name in secrets.key_like(secrets.values(agent.home)))


def _problems(context: Context, runtimes: set[str], needing_login: set[str]) -> Iterator[Problem]:
    if context.caller.has_agent_env:  # An agent is not given the logins of other runtimes.
        return
    for name in sorted(runtimes):
        with suppress(AgenthomeError):  # A start says what is wrong with the settings.
            if name in needing_login and accounts.find(context, name) == base.SIGNED_OUT:
                remedy = accounts.how_to_sign_in(name)
                yield Problem(None, "signed_out", f"{name} is signed out", remedy)
            yield from _sandbox_problems(context, name)


def _sandbox_problems(context: Context, name: str) -> Iterator[Problem]:
    """Try a write in the sandbox of a runtime that is installed."""
    runtime = registry.get(context, name)
    program = shutil.which(runtime.command[0])
    if not (program and runtime.adapter and registry.confines(context, name)):
        return
    own = runtime.adapter.own_sandbox
    programs = own.needs_on_linux if own else ()
    why = sandbox.why_unavailable(programs)
    if not why and own and own.read_only_run and runtime.command == registry.built_in(name).command:
        env = environment.passed(context, runtime.env)
        why = sandbox.why_not_read_only([program, *own.read_only_run], env)
    if why:
        message = f"{name} cannot be confined, and so cannot run unattended: {context.masked(why)}"
        yield Problem(None, "sandbox_unavailable", message, sandbox.remedy(name, programs))
    else:
        context.note(f"{name} can be confined: a write outside the sandbox was tried, and refused")
