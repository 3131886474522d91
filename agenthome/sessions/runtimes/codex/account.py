"""Which account Codex uses, and the variables that this takes."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from agenthome.results.agents import Command
from agenthome.sessions.runtimes import base
from agenthome.sessions.runtimes.base import Account
from agenthome.sessions.runtimes.codex import user_files
from agenthome.util import commands


def variables(root: Path) -> Iterator[str]:
    """Those of the provider that the user's own settings choose."""
    config = _config(os.environ)
    provider = config.get("model_provider")
    if provider == "amazon-bedrock":
        yield "AWS_*"
    with suppress(LookupError, TypeError):
        yield str(config["model_providers"][provider]["env_key"])


def find(command: Command) -> Account | None:
    """`codex login status` knows only of a stored login, so all else is looked at first."""
    config = _config(command.env)
    if config.get("model_provider", "openai") != "openai":
        return Account(f"the provider '{config['model_provider']}' from its settings")
    if command.env.get("CODEX_API_KEY"):
        return Account("the API key from CODEX_API_KEY")
    answer = commands.run(
        [*command.argv, "login", "status"],
        cwd=command.cwd,
        env=command.env,
        timeout=base.SECONDS_TO_NAME_ACCOUNT,
    )
    said = f"{answer.text}\n{answer.stderr}"
    if answer.ok and "ChatGPT" in said:
        return Account("a ChatGPT subscription", is_subscription=True)
    if answer.ok and "API key" in said:
        return Account("the API key from `codex login`")
    if answer.status == 1 and "Not logged in" in said and not _may_need_no_login(command, config):
        return base.SIGNED_OUT
    return None


def _may_need_no_login(command: Command, config: dict[str, Any]) -> bool:
    if command.env.keys() & {"OPENAI_API_KEY", "OPENAI_BASE_URL", "CODEX_ACCESS_TOKEN"}:
        return True
    project = base.read_config(command.cwd / ".codex/config.toml")
    return bool({*config, *project} & {"openai_base_url", "profile"} or "model_provider" in project)


def _config(env: Mapping[str, str]) -> dict[str, Any]:
    return base.read_config(user_files.SYSTEM_SETTINGS) | base.read_config(user_files.settings(env))
