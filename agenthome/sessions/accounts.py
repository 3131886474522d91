"""Asking a runtime on this machine which account an agent of it would use."""

import shutil

from agenthome.project import trust
from agenthome.project.context import Context
from agenthome.project.store import secrets
from agenthome.results.agents import Command
from agenthome.sessions.process import environment
from agenthome.sessions.runtimes import base, registry
from agenthome.sessions.runtimes.base import Account


def find(context: Context, name: str) -> Account | None:
    """None if that cannot be told. Nothing is sent to a model."""
    runtime = registry.get(context, name)
    if runtime.adapter is None or runtime.command != registry.built_in(name).command:
        return None  # The user's own command may bring a login, or take our words for a prompt.
    trust.require(context, "pass_env")
    env = environment.passed(context, runtime.env)
    program = shutil.which(runtime.command[0], path=env["PATH"]) or shutil.which(runtime.command[0])
    if program is None:
        return None
    if runtime.adapter.find_account is None:
        keys = secrets.key_like(environment.selected(runtime.env))
        return Account(f"its own login, or the key from {' or '.join(keys)}") if keys else None
    account = runtime.adapter.find_account(Command((program,), context.root, env))
    if account == base.SIGNED_OUT and context.settings.hooks.identity_create:
        return None  # That hook may give each agent a key.
    return account


def how_to_sign_in(name: str) -> str:
    adapter = registry.built_in(name).adapter
    if adapter and adapter.sign_in:
        return f"Sign in with `{adapter.sign_in}`, or give {name} a key that works."
    return f"Sign in to {name}, or give it a key that works."
