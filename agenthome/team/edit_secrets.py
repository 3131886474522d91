"""Giving an agent secrets, and limiting its git token to one host."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from agenthome.agents.workspace import health, home, worktree
from agenthome.errors import InputError, did_you_mean
from agenthome.git import upstream
from agenthome.landing.remote.forge import address, ssh_alias, token_host, transfer
from agenthome.project import permissions
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.permissions import Permission
from agenthome.project.site import at_site
from agenthome.project.store import events, locks, scrub, secrets
from agenthome.project.store.events import EventKind
from agenthome.sessions.process import environment

# In bytes. The check for leaked secrets would find a shorter value in almost every file, and a
# longer one would not fit in the environment.
_VALID_SIZES = range(4, 65_537)


def put(context: Context, name: str, key: str, value: str) -> None:
    _validate(key, value)
    with _editing(context, name) as agent:
        if agent.host:  # If it is down, do not list a secret that the agent lacks.
            agent.site.call(home.belongs_to_agent)
        if secrets.values(agent.home).get(key) != value:
            secrets.put(agent.home, key, value)
            events.append_for(agent, EventKind.SECRET_SET, key)
        if agent.host:  # The copy here is for masking it, and for finding it in commits.
            _set_there(agent, key, value)
        if key == secrets.GIT_TOKEN and agent.has_worktree:
            _use_git_token(agent)
        scrub.team(context.store, {f"{agent.name}'s {key}": value})
    if any(teammate.host for teammate in context.agents()):
        from agenthome.hosts import scrub_hosts

        scrub_hosts.of_teammates(agent)


def _use_git_token(agent: Agent) -> None:
    context = agent.context
    found = upstream.find(context.git_config, context.main_branch)
    url = transfer.repo_url(context, found.remote) if found else ""
    origin, remote = address.token_origin(url), address.parse(url)
    token_host.remember(agent, url)
    _set_token_origin(agent, origin)
    if origin:
        agent.note(f"git gives this token to {origin} only")
    elif remote.site and not remote.is_http:
        site = context.settings.forge.url or ssh_alias.sites(context, url)[0]
        agent.note(f"git uses SSH, so this token is only for the API of {site}")
    else:
        agent.warn("git will not use this token: the remote is not an HTTPS one")


def remove(context: Context, name: str, key: str) -> None:
    with _editing(context, name) as agent:
        if agent.host:
            _set_there(agent, key, None)
        stored = secrets.values(agent.home)
        if key == secrets.GIT_TOKEN and agent.record.token_origin:
            _set_token_origin(agent, None)
        if key in stored:
            secrets.remove(agent.home, key)
            events.append_for(agent, EventKind.SECRET_REMOVED, key)
        else:
            agent.note(f"it has no such secret. {did_you_mean(key, stored, '')}".strip())


@at_site
def _set_there(agent: Agent, key: str, value: str | None) -> None:
    with _editing(agent.context, agent.name):
        if value is not None:
            secrets.put(agent.home, key, value)
            scrub.team(agent.store, {f"{agent.name}'s {key}": value})
        elif key in secrets.values(agent.home):
            secrets.remove(agent.home, key)


@contextmanager
def _editing(context: Context, name: str) -> Iterator[Agent]:
    """Lock the agent. It may be incomplete, since its `setup` may need a secret to succeed."""
    context.agent(name)
    permissions.require(context, Permission.EDIT_SECRETS)
    with locks.agent(context, name, "changing the secrets of"):
        agent = context.agent(name)
        yield (agent if home.belongs_to_agent(agent) else health.require_healthy(agent))


def _validate(key: str, value: str) -> None:
    # The error does not show the key, because someone may have typed KEY=value.
    if not secrets.KEY.fullmatch(key) or environment.is_reserved(key):
        hint = (
            "Use letters, digits and '_', and avoid reserved names such as PATH. "
            "Give the value on stdin."
        )
        raise InputError("invalid_name", "that cannot be the name of a secret", hint)
    size = len(os.fsencode(value))
    if size not in _VALID_SIZES or "\0" in value:
        problem = "holds a NUL character" if "\0" in value else f"is {size} bytes long"
        hint = "Give text of 4 bytes to 64 KiB. If it comes from a file, save that as UTF-8."
        raise InputError("invalid_secret", f"the value for {key} {problem}", hint)
    if key == secrets.GIT_TOKEN and len(value.splitlines()) > 1:
        raise InputError("invalid_secret", f"{key} has several lines", "Give the token alone.")


def _set_token_origin(agent: Agent, origin: str | None) -> None:
    agent = agent.replace(token_origin=origin).save()
    if not agent.host:
        worktree.install_guard(agent)
