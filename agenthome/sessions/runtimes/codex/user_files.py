"""Where Codex keeps the user's settings, login and conversations."""

from collections.abc import Mapping
from pathlib import Path

SYSTEM_SETTINGS = Path("/etc/codex/config.toml")


def folder(env: Mapping[str, str]) -> Path:
    return Path(env.get("CODEX_HOME") or Path.home() / ".codex")


def settings(env: Mapping[str, str]) -> Path:
    return folder(env) / "config.toml"
