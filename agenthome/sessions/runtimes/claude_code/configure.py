"""The command line and the settings that Claude Code starts with."""

import json
import os
import shlex
from pathlib import Path
from typing import Any

from agenthome.git import gitconfig
from agenthome.project.agent import Agent
from agenthome.project.toolchains.definition import table_at
from agenthome.sessions.confinement import mount_points, policy, relay
from agenthome.sessions.runtimes import base, folder_trust, hooks
from agenthome.sessions.runtimes.base import Launch, option
from agenthome.sessions.runtimes.claude_code import account, permissions, user_files
from agenthome.util import files

_REPORTED = "SessionStart UserPromptSubmit PostToolUse PermissionRequest Stop StopFailure"
_PROJECT_FILES = (".claude", ".mcp.json")


def configure(agent: Agent, launch: Launch) -> Launch:
    plugin = agent.home / ".agents"
    files.write(plugin / ".claude-plugin/plugin.json", json.dumps({"name": "role"}))
    settings = json.dumps(_settings(agent, launch), indent=1)
    args = ["--settings", str(base.write_config(agent, "claude-settings.json", settings))]
    args += ["--plugin-dir", str(plugin)]
    args += ["--append-system-prompt-file", str(agent.home / "AGENTS.md")]
    args += option("--model", launch.model)
    args += option("--resume", launch.conversation)
    if launch.mode.headless:
        args += ["--print", "--output-format", "stream-json", "--verbose"]
    args += option("--", launch.prompt)
    # The alternate screen has no scrollback, so `team logs` would show only the last page.
    env = {"CLAUDE_CODE_DISABLE_ALTERNATE_SCREEN": "1"}
    if not _is_trusted(agent, launch) and folder_trust.can_skip(agent, launch, *_PROJECT_FILES):
        env["CLAUDE_CODE_SANDBOXED"] = "1"  # For this launch, it does not ask. Nothing is saved.
    if launch.confined_by == "runtime":
        script = _before_each_command(agent, launch)
        env["CLAUDE_ENV_FILE"] = str(base.write_config(agent, "claude-env.sh", script))
    return launch.adding(args, env)


def _is_trusted(agent: Agent, launch: Launch) -> bool:
    answers = base.read_config(user_files.answers(launch.command.env))
    project = table_at(answers, "projects", str(agent.context.root))
    return bool(project.get("hasTrustDialogAccepted"))


def _before_each_command(agent: Agent, launch: Launch) -> str:
    git_config = agent.context.git_config if agent.has_worktree else {}
    env, ignore_file = launch.command.env, gitconfig.ignore_file(git_config)
    ignores, git_dir = relay.folder(agent) / "ignore", f"**/worktrees/{agent.record.slot}"
    text = gitconfig.text([("core.excludesFile", ignores)])
    use_ignores = base.write_config(agent, "claude-ignores.config", text)
    values = {
        "parameters": policy.variables(env)["GIT_CONFIG_PARAMETERS"],
        "users_script": env.get("CLAUDE_ENV_FILE", os.devnull),
        "users_ignores": agent.worktree / ignore_file,
        "ignores": ignores,
        "use_ignores": gitconfig.parameter(f"includeIf.gitdir:{git_dir}.path", use_ignores),
        "worktree": agent.worktree,
    }
    assignments = (f"agenthome_{key}={shlex.quote(str(value))}\n" for key, value in values.items())
    return "".join(assignments) + Path(__file__).with_name("env.sh").read_text()


def _settings(agent: Agent, launch: Launch) -> dict[str, Any]:
    """These add to the user's and the project's."""
    script = shlex.quote(str(agent.home / hooks.SCRIPT))
    registered = hooks.settings(
        script, "PreToolUse", "Write|Edit|NotebookEdit", "Bash", _REPORTED.split()
    )
    if launch.confined_by is None:
        approve = hooks.entry(f"{script} check")
        registered["PermissionRequest"].append({"matcher": "Bash", **approve})
    elif launch.confined_by == "runtime" and agent.has_worktree and not policy.IS_MACOS:
        before = [mount_points.make_readable(agent)]
        before += [] if launch.has_git_view else [mount_points.keep_config_lock(agent)]
        registered["PreToolUse"] += [{"matcher": "Bash", **hooks.entry(text)} for text in before]
        registered["Stop"].append(hooks.entry(mount_points.remove_readable(agent)))
    return {
        "hooks": registered,
        "env": account.overriding_variables(launch.command),
        # The role is in the system prompt. A CLAUDE.md above the worktree would repeat it, and
        # would stop Claude Code from falling back to the project's AGENTS.md.
        "claudeMdExcludes": [str(agent.home / name) for name in ("CLAUDE.md", "AGENTS.md")],
        **permissions.settings(agent, launch),
    }
