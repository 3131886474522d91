"""The command line and the settings that Claude Code starts with."""

import json
import shlex
from typing import Any

from agenthome.project.agent import Agent
from agenthome.sessions.confinement import policy
from agenthome.sessions.runtimes import base, hooks
from agenthome.sessions.runtimes.base import Launch, option
from agenthome.sessions.runtimes.claude_code import permissions
from agenthome.util import files

_REPORTED = "SessionStart UserPromptSubmit PostToolUse PermissionRequest Stop StopFailure"


def configure(agent: Agent, launch: Launch) -> Launch:
    plugin = agent.home / ".agents"
    files.write(plugin / ".claude-plugin/plugin.json", json.dumps({"name": "role"}))
    settings = json.dumps(_settings(agent, launch), indent=1)
    args = ["--settings", str(base.write_config(agent, "claude-settings.json", settings))]
    args += ["--plugin-dir", str(plugin)]
    args += ["--append-system-prompt-file", str(agent.home / "AGENTS.md")]
    args += option("--resume", launch.conversation)
    if launch.mode.headless:
        args += ["--print", "--output-format", "stream-json", "--verbose"]
    args += option("--", launch.prompt)
    # The alternate screen has no scrollback, so `team logs` would show only the last page.
    env = {"CLAUDE_CODE_DISABLE_ALTERNATE_SCREEN": "1"}
    if launch.confined_by == "runtime":
        env |= policy.variables(launch.command.env)
    return launch.adding(args, env)


def _settings(agent: Agent, launch: Launch) -> dict[str, Any]:
    """These add to the user's and the project's."""
    script = shlex.quote(str(agent.home / hooks.SCRIPT))
    registered = hooks.settings(script, "PreToolUse", "Write|Edit|NotebookEdit", _REPORTED.split())
    return {
        "hooks": registered,
        # The role is in the system prompt. A CLAUDE.md above the worktree would repeat it, and
        # would stop Claude Code from falling back to the project's AGENTS.md.
        "claudeMdExcludes": [str(agent.home / name) for name in ("CLAUDE.md", "AGENTS.md")],
        **permissions.settings(agent, launch),
    }
