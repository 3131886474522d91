"""Giving an agent secrets, and binding its git token to one host."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from urllib.parse import urlsplit

from agenthome.errors import InputError, nearest
from agenthome.git import refs
from agenthome.git.runner import git
from agenthome.process import environment
from agenthome.state import agents, events, locks, permissions, secrets
from agenthome.state.agents import Record
from agenthome.state.context import Context
from agenthome.state.events import EventKind
from agenthome.state.permissions import Action
from agenthome.workspace import health, home, worktree

# A shorter value would be found in every file; a longer one would not fit the environment.
_SIZES = range(4, 65_537)


def put(context: Context, name: str, key: str, value: str) -> None:
    _check(key, value)
    with _editing(context, name) as record:
        if secrets.values(record.home).get(key) != value:
            secrets.put(record.home, key, value)
            events.append(context, EventKind.SECRET_SET, key, record)
        if key != secrets.GIT_TOKEN or not record.has_worktree:
            return
        origin = _origin(context)
        _bind(context, record, origin)
    if origin:
        context.note(f"git gives this token to {origin} only", record.name)
    else:
        context.warn("git will not use this token: the remote is not an HTTPS one", record.name)


def names(context: Context, name: str) -> list[str]:
    return list(secrets.values(agents.get(context.store, name).home))


def remove(context: Context, name: str, key: str) -> None:
    with _editing(context, name) as record:
        held = secrets.values(record.home)
        if key == secrets.GIT_TOKEN and record.token_origin:
            _bind(context, record, None)
        if key in held:
            secrets.remove(record.home, key)
            events.append(context, EventKind.SECRET_REMOVED, key, record)
        else:
            context.note(f"it has no such secret. {nearest(key, held, '')}".strip(), record.name)


@contextmanager
def _editing(context: Context, name: str) -> Iterator[Record]:
    """An incomplete agent will do, since its `setup` may be failing for want of a secret."""
    agents.get(context.store, name)
    permissions.require(context, Action.EDIT_SECRETS)
    with locks.agent(context, name, "changing the secrets of"):
        record = agents.get(context.store, name)
        yield record if home.is_ours(context, record) else health.require_healthy(context, record)


def _check(key: str, value: str) -> None:
    # The key is not repeated: someone may have typed KEY=value.
    if not secrets.KEY.fullmatch(key) or environment.is_reserved(key):
        hint = "Use letters, digits and '_', not a name such as PATH; give the value on stdin."
        raise InputError("invalid_name", "that cannot be the name of a secret", hint)
    if (size := len(os.fsencode(value))) not in _SIZES or "\0" in value:
        fault = "holds a NUL character" if "\0" in value else f"is {size} bytes long"
        hint = "Give text of 4 bytes to 64 KiB. If it comes from a file, save that as UTF-8."
        raise InputError("invalid_secret", f"the value for {key} {fault}", hint)
    if key == secrets.GIT_TOKEN and len(value.splitlines()) > 1:
        raise InputError("invalid_secret", f"{key} has several lines", "Give the token alone.")


def _origin(context: Context) -> str | None:
    """The scheme, host and port that the agent pushes to, if a token can travel there safely."""
    remote = refs.default_remote(context.repo)
    url = git(context.repo, "remote", "get-url", "--push", "--", remote).text if remote else ""
    if not url.startswith(("https://", "http://")):
        return None
    parts = urlsplit(url)
    is_safe = parts.scheme == "https" or parts.hostname in ("localhost", "127.0.0.1", "::1")
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}" if is_safe else None


def _bind(context: Context, record: Record, origin: str | None) -> None:
    worktree.install_guard(
        context, agents.save(context.store, replace(record, token_origin=origin))
    )
