"""Where Claude Code keeps its settings and its state."""

from collections.abc import Mapping
from pathlib import Path

_MANAGED_SETTINGS = (
    Path("/etc/claude-code/managed-settings.json"),
    Path("/Library/Application Support/ClaudeCode/managed-settings.json"),
)


def folder(env: Mapping[str, str]) -> Path:
    return Path(env.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


def answers(env: Mapping[str, str]) -> Path:
    """The file with the user's answers to its dialogs."""
    return Path(env.get("CLAUDE_CONFIG_DIR") or Path.home(), ".claude.json")


def settings(env: Mapping[str, str], *of_project: Path) -> list[Path]:
    """The settings files, with the strongest last."""
    return [folder(env) / "settings.json", *of_project, *_MANAGED_SETTINGS]
