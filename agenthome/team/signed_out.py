"""For `doctor`: the runtimes on this machine that nobody is signed in to."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from agenthome.backlog import definition
from agenthome.errors import AgenthomeError
from agenthome.project.context import Context
from agenthome.project.store import secrets, task_store
from agenthome.results.project import Problem
from agenthome.sessions import accounts
from agenthome.sessions.runtimes import base


def in_use(context: Context) -> Iterator[Problem]:
    return _problems(context, _needed(context))


def by_default(context: Context) -> Iterator[Problem]:
    """The team's runtime, if nothing needs it yet. That is only worth a note."""
    return _problems(context, {context.settings.runtime} - _needed(context))


def _needed(context: Context) -> set[str]:
    """An agent that has a key among its secrets may need no login."""
    here = [agent for agent in context.scan_agents()[0] if not agent.host]
    names = {a.record.runtime for a in here if not _has_key(secrets.values(a.home))}
    with suppress(AgenthomeError):
        profiles = {task.spec.profile for task in task_store.backlog(context) if task.is_to_do}
        names |= {definition.runtime_of(context, profile) for profile in profiles}
    return names


def _has_key(names: Iterable[str]) -> bool:
    return any(name != secrets.GIT_TOKEN for name in secrets.key_like(names))


def _problems(context: Context, runtimes: set[str]) -> Iterator[Problem]:
    if context.caller.has_agent_env:  # An agent is not given the logins of other runtimes.
        return
    for name in sorted(runtimes):
        with suppress(AgenthomeError):  # A start says what is wrong with the settings.
            if accounts.find(context, name) == base.SIGNED_OUT:
                remedy = accounts.how_to_sign_in(name)
                yield Problem(None, "signed_out", f"{name} is signed out", remedy)
