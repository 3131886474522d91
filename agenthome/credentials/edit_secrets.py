"""Giving an agent secrets, and limiting its git token to one host."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from agenthome import hosts
from agenthome.credentials import scrub_hosts
from agenthome.errors import InputError, did_you_mean
from agenthome.forge import address, token_host, transfer
from agenthome.git import upstream
from agenthome.hosts.dispatch import on_host
from agenthome.process import environment
from agenthome.state import agents, events, locks, permissions, scrub, secrets
from agenthome.state.agents import Record
from agenthome.state.context import Context
from agenthome.state.events import EventKind
from agenthome.state.permissions import Action
from agenthome.workspace import health, home, worktree

# In bytes. The check for leaked secrets would find a shorter value in almost every file, and a
# longer one would not fit in the environment.
_VALID_SIZES = range(4, 65_537)


def put(context: Context, name: str, key: str, value: str) -> None:
    _validate(key, value)
    with _editing(context, name) as record:
        if record.host:  # If it is down, do not list a secret that the agent lacks.
            hosts.call.touch(context, record)
        if secrets.values(record.home).get(key) != value:
            secrets.put(record.home, key, value)
            events.append(context, EventKind.SECRET_SET, key, record)
        if record.host:  # The copy here is for masking it, and for finding it in commits.
            _set_there(context, record, key, value)
        if key == secrets.GIT_TOKEN and record.has_worktree:
            _use_git_token(context, record)
        scrub.team(context.store, {f"{record.name}'s {key}": value})
    scrub_hosts.of_teammates(context, record)


def _use_git_token(context: Context, record: Record) -> None:
    url = _remote_url(context)
    origin = address.token_origin(url)
    token_host.remember(context, record, url)
    _set_token_origin(context, record, origin)
    if origin:
        context.note(f"git gives this token to {origin} only", record.name)
    elif (remote := address.parse(url)).site and not remote.is_http:
        context.note(
            f"git uses SSH, so this token is only for the API of {remote.site}", record.name
        )
    else:
        context.warn("git will not use this token: the remote is not an HTTPS one", record.name)


def names(context: Context, name: str) -> list[str]:
    return list(secrets.values(agents.get(context.store, name).home))


def remove(context: Context, name: str, key: str) -> None:
    with _editing(context, name) as record:
        if record.host:
            _set_there(context, record, key, None)
        stored = secrets.values(record.home)
        if key == secrets.GIT_TOKEN and record.token_origin:
            _set_token_origin(context, record, None)
        if key in stored:
            secrets.remove(record.home, key)
            events.append(context, EventKind.SECRET_REMOVED, key, record)
        else:
            context.note(
                f"it has no such secret. {did_you_mean(key, stored, '')}".strip(), record.name
            )


@on_host
def _set_there(context: Context, record: Record, key: str, value: str | None) -> None:
    with _editing(context, record.name):
        if value is not None:
            secrets.put(record.home, key, value)
            scrub.team(context.store, {f"{record.name}'s {key}": value})
        elif key in secrets.values(record.home):
            secrets.remove(record.home, key)


@contextmanager
def _editing(context: Context, name: str) -> Iterator[Record]:
    """Lock the agent. It may be incomplete, since its `setup` may need a secret to succeed."""
    agents.get(context.store, name)
    permissions.require(context, Action.EDIT_SECRETS)
    with locks.agent(context, name, "changing the secrets of"):
        record = agents.get(context.store, name)
        yield (
            record
            if home.belongs_to_agent(context, record)
            else health.require_healthy(context, record)
        )


def _validate(key: str, value: str) -> None:
    # The error does not show the key, because someone may have typed KEY=value.
    if not secrets.KEY.fullmatch(key) or environment.is_reserved(key):
        hint = (
            "Use letters, digits and '_', and avoid reserved names such as PATH. "
            "Give the value on stdin."
        )
        raise InputError("invalid_name", "that cannot be the name of a secret", hint)
    if (size := len(os.fsencode(value))) not in _VALID_SIZES or "\0" in value:
        problem = "holds a NUL character" if "\0" in value else f"is {size} bytes long"
        hint = "Give text of 4 bytes to 64 KiB. If it comes from a file, save that as UTF-8."
        raise InputError("invalid_secret", f"the value for {key} {problem}", hint)
    if key == secrets.GIT_TOKEN and len(value.splitlines()) > 1:
        raise InputError("invalid_secret", f"{key} has several lines", "Give the token alone.")


def _remote_url(context: Context) -> str:
    found = upstream.find(context.git_config, context.main_branch)
    return transfer.push_url(context, found.remote) if found else ""


def _set_token_origin(context: Context, record: Record, origin: str | None) -> None:
    record = agents.save(context.store, replace(record, token_origin=origin))
    if not record.host:
        worktree.install_guard(context, record)
