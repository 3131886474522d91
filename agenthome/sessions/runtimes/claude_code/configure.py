"""The command line and the settings that Claude Code starts with."""

import json
import re
import shlex
from typing import Any

from agenthome.git.gitconfig import literal_pattern
from agenthome.project.agent import Agent
from agenthome.sessions.runtimes import allowed, base, hooks
from agenthome.sessions.runtimes.base import Launch, option
from agenthome.util import files

_REPORTED = "SessionStart UserPromptSubmit PostToolUse PermissionRequest Stop StopFailure"


def configure(agent: Agent, launch: Launch) -> Launch:
    plugin = agent.home / ".agents"
    files.write(plugin / ".claude-plugin/plugin.json", json.dumps({"name": "role"}))
    settings = json.dumps(_settings(agent), indent=1)
    args = ["--settings", str(base.write_config(agent, "claude-settings.json", settings))]
    args += ["--plugin-dir", str(plugin)]
    args += ["--append-system-prompt-file", str(agent.home / "AGENTS.md")]
    args += option("--resume", launch.conversation)
    if launch.mode.headless:
        args += ["--print", "--output-format", "stream-json", "--verbose"]
    args += option("--", launch.prompt)
    # The alternate screen has no scrollback, so `team logs` would show only the last page.
    return launch.adding(args, {"CLAUDE_CODE_DISABLE_ALTERNATE_SCREEN": "1"})


def _settings(agent: Agent) -> dict[str, Any]:
    """These add to the user's and the project's. No `defaultMode`, which would replace theirs."""
    script = shlex.quote(str(agent.home / hooks.SCRIPT))
    registered = hooks.settings(script, "PreToolUse", "Write|Edit|NotebookEdit", _REPORTED.split())
    edits = _rule("Edit", f"/{literal_pattern(str(agent.home))}/**")
    commands = [_rule("Bash", command) for command in allowed.for_agent(agent).commands]
    return {
        "hooks": registered,
        # The role is in the system prompt. A CLAUDE.md above the worktree would repeat it, and
        # would stop Claude Code from falling back to the project's AGENTS.md.
        "claudeMdExcludes": [str(agent.home / name) for name in ("CLAUDE.md", "AGENTS.md")],
        "permissions": {
            "additionalDirectories": [str(agent.home)],
            "allow": [edits, *commands],
            "ask": [_rule("Bash", command) for command in allowed.ASK],
        },
    }


def _rule(tool: str, pattern: str) -> str:
    escaped = re.sub(r"([\\()])", r"\\\1", pattern)
    return f"{tool}({escaped})"
