"""Where Codex keeps the user's settings, login and conversations."""

from pathlib import Path

from agenthome.sessions.runtimes.base import Launch


def folder(launch: Launch) -> Path:
    return Path(launch.command.env.get("CODEX_HOME") or Path.home() / ".codex")
