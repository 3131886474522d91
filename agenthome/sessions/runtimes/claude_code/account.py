"""Which account Claude Code uses, and the variables that this takes."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from agenthome.project.store import secrets
from agenthome.results.agents import Command
from agenthome.sessions.runtimes import base
from agenthome.sessions.runtimes.base import Account
from agenthome.sessions.runtimes.claude_code import user_files
from agenthome.util import commands

_KEY, _TOKEN = "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"
_KEPT_OF_A_KEY = 20  # Claude Code knows a key by its last characters.

_GOOGLE = (*base.GOOGLE_CLOUD, "CLOUD_ML_REGION", "VERTEX_REGION_")
# By the variable that turns a cloud provider on, how the names of its variables start.
_CLOUDS = {
    "CLAUDE_CODE_USE_BEDROCK": ("AWS_",),
    "CLAUDE_CODE_USE_MANTLE": ("AWS_",),
    "CLAUDE_CODE_USE_ANTHROPIC_AWS": ("AWS_",),
    "CLAUDE_CODE_USE_VERTEX": _GOOGLE,
    "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD": _GOOGLE,
    "CLAUDE_CODE_USE_FOUNDRY": ("AZURE_",),
}


def variables(root: Path) -> Iterator[str]:
    """A repo's files can turn a provider on, but only the user's own can have its keys passed."""
    own, with_project = _with_settings(os.environ), _with_settings(os.environ, root)
    for switch, starts in _CLOUDS.items():
        if base.is_on(with_project, switch):
            names = {name for name in os.environ if name.startswith(starts)}
            yield from names if base.is_on(own, switch) else names - {*secrets.key_like(names)}
    if _is_declined(os.environ.get(_KEY, "").strip()):  # A headless run would use it all the same.
        yield f"!{_KEY}"


def find(command: Command) -> Account | None:
    overriding = overriding_variables(command)
    flags = ["--settings", json.dumps({"env": overriding})] if overriding else []
    answer = commands.run(
        [*command.argv, *flags, "auth", "status"],
        cwd=command.cwd,
        env=command.env,
        timeout=base.SECONDS_TO_NAME_ACCOUNT,
    )
    with suppress(ValueError, LookupError, TypeError):
        status = json.loads(answer.raw)
        is_signed_in = status["loggedIn"] is not False
        env = _with_settings(command.env, command.cwd) | overriding
        if name := _other_than_a_plan(env):
            return Account(name)
        if status.get("apiKeySource"):
            return Account(f"the API key from {status['apiKeySource']}")
        if env.get(_KEY):
            return Account(f"the API key from {_KEY}")
        if not is_signed_in:
            return base.SIGNED_OUT
        if status.get("authMethod") in ("claude.ai", "oauth_token"):
            details = ", ".join(filter(None, map(status.get, ("subscriptionType", "email"))))
            name = f"a Claude subscription ({details})" if details else "a Claude subscription"
            return Account(name, is_subscription=True)
    return None


def overriding_variables(command: Command) -> dict[str, str]:
    """A declined key may also be in Claude Code's own settings, or among the agent's secrets."""
    key = _with_settings(command.env, command.cwd).get(_KEY, "")
    return {_KEY: ""} if _is_declined(key.strip()) else {}


def is_subscription(command: Command, key_source: str) -> bool:
    env = _with_settings(command.env, command.cwd)
    return key_source == "none" and not _other_than_a_plan(env)


def _other_than_a_plan(env: Mapping[str, str]) -> str | None:
    """An account that is billed, though it has no API key."""
    for switch in (*_CLOUDS, "CLAUDE_CODE_USE_GATEWAY"):
        if base.is_on(env, switch):
            provider = switch.removeprefix("CLAUDE_CODE_USE_").replace("_", " ").title()
            return f"{provider}, since {switch} is set"
    if env.get(_TOKEN):
        return f"the token in {_TOKEN}"
    return None


def _with_settings(env: Mapping[str, str], project: Path | None = None) -> dict[str, str]:
    """The variables as Claude Code has them, once it has read its settings."""
    names = (".claude/settings.json", ".claude/settings.local.json")
    of_project = [project / name for name in names] if project else []
    merged = dict(env)
    for path in user_files.settings(env, *of_project):
        merged |= {name: str(value) for name, value in _table(path, "env").items()}
    return merged


def _is_declined(key: str) -> bool:
    if not key:
        return False
    declined = _table(user_files.answers(os.environ), "customApiKeyResponses").get("rejected")
    return isinstance(declined, list) and (key[-_KEPT_OF_A_KEY:] in declined or key in declined)


def _table(path: Path, key: str) -> dict[str, Any]:
    """Not with `read_config`, since `.claude.json` outgrows its limit on size."""
    with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
        if path.is_file():
            return dict(json.loads(path.read_bytes())[key])
    return {}
