"""The command line and the settings that Codex starts with."""

import json
import shlex
import subprocess
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from agenthome.guard.lease import rules
from agenthome.project.agent import Agent
from agenthome.project.store import identity
from agenthome.project.toolchains.definition import table_at
from agenthome.sessions.confinement import policy
from agenthome.sessions.runtimes import base, folder_trust, hooks
from agenthome.sessions.runtimes.base import Launch, option
from agenthome.sessions.runtimes.codex import permissions, user_files
from agenthome.util import files

_SETTINGS = {
    # A login shell resets PATH, which would lose `agenthome` and the guard's `git`.
    "allow_login_shell": False,
    # With the home as its project root, Codex loads the instructions, skills, rules and settings
    # of both the home and the worktree.
    "project_root_markers": [identity.FOLDER],
    # The title tells us what Codex is doing, even before the user has approved our hooks.
    "tui.terminal_title": ["spinner", "run-state", "session-id"],
}
_REPORTED = ("UserPromptSubmit", "PermissionRequest", "Stop")
_APP_SERVER_SECONDS = 10
_RULES = ".codex/rules/agenthome.rules"


def configure(agent: Agent, launch: Launch) -> Launch:
    files.write(agent.home / _RULES, permissions.rules(agent, launch))
    user_config = base.read_config(user_files.settings(launch.command.env))
    # Without --no-daemon, all agents' tools run in one daemon, with the first agent's environment.
    args = ["exec", "--json"] if launch.mode.headless else ["--no-daemon", "--no-alt-screen"]
    args += _flags(_SETTINGS)
    sandbox_args, sandbox_settings = permissions.sandbox(agent, launch, user_config)
    args += [*sandbox_args, *_flags(sandbox_settings)]
    args += _trust(agent, launch, user_config)
    args += _hooks(agent, launch, user_config)
    args += option("--model", launch.model)
    args += option("resume", launch.conversation)
    if launch.prompt:
        args.append(launch.prompt)
    return launch.adding(args, policy.variables(launch.command.env))


def _flags(settings: dict[str, Any]) -> list[str]:
    return [word for key, value in settings.items() for word in ("-c", f"{key}={base.toml(value)}")]


def _trust(agent: Agent, launch: Launch, user_config: dict[str, Any]) -> list[str]:
    """The flag that trusts the project for this launch. An answer that the user gave stands."""
    root = str(agent.context.root)
    has_answered = "trust_level" in table_at(user_config, "projects", root)
    if has_answered or _has_settings_in_home(agent):
        return []
    if not folder_trust.can_skip(agent, launch, ".codex"):
        return []
    return _flags({"projects": {root: {"trust_level": "trusted"}}})


def _has_settings_in_home(agent: Agent) -> bool:
    """Trust turns these on too, and an MCP server that they name runs outside the sandbox."""
    found = {f".codex/{path}" for path, _ in files.walk(agent.home / ".codex")}
    return bool(found - {*files.self_and_parents(_RULES)})


def _hooks(agent: Agent, launch: Launch, user_config: dict[str, Any]) -> list[str]:
    """The flags for our hooks, once the user has approved them. Codex would stop at a dialog.

    An approval covers a hook's exact text, so the text is the same for every agent.
    """
    script = f'"$AGENTHOME_HOME/{hooks.SCRIPT}"'
    registered = hooks.settings(script, "PreToolUse", "apply_patch", "Bash", _REPORTED)
    flags = _flags({f"hooks.{event}": hook for event, hook in registered.items()})
    root = agent.context.root
    has_approved_any = "<session-flags>" in str(user_config.get("hooks"))
    if has_approved_any and _are_approved(launch.adding(flags), root):
        return flags
    command = shlex.join([*launch.command.argv, "--no-daemon", "--cd", str(root), *flags])
    approve = base.write_config(agent, "approve-codex-hooks", f"exec {command}\n")
    # Its sandbox stops every other write that the hook would.
    if not launch.confined_by or rules.for_agent(agent).has_rules:
        agent.note(
            "Codex runs without the write hook until you approve it, once for all agents: "
            f'run `sh {shlex.quote(str(approve))}`, choose "Trust all", quit, and restart the agent'
        )
    return []


def _are_approved(launch: Launch, root: Path) -> bool:
    """Ask Codex, since only it knows how it digests a hook."""
    client = {"name": "agenthome", "version": "1"}
    requests: list[dict[str, Any]] = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": client}},
        {"method": "initialized"},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [str(root)]}},
    ]
    with suppress(OSError, ValueError, LookupError):
        (answer,) = _ask_app_server(launch, root, requests)["result"]["data"]
        ours = [hook for hook in answer["hooks"] if hook["source"] == "sessionFlags"]
        return bool(ours) and all(hook["trustStatus"] == "trusted" for hook in ours)
    return False


def _ask_app_server(launch: Launch, root: Path, requests: list[dict[str, Any]]) -> Any:
    """The answer to the last request. The server exits if its stdin ends, so that stays open."""
    with subprocess.Popen(
        [*launch.command.argv, "app-server"],
        cwd=root,
        env=launch.command.env,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    ) as server:
        assert server.stdin and server.stdout
        timeout = threading.Timer(_APP_SERVER_SECONDS, server.terminate)
        timeout.start()
        try:
            print(*map(json.dumps, requests), sep="\n", file=server.stdin, flush=True)
            answers = map(json.loads, server.stdout)
            return next((a for a in answers if a.get("id") == requests[-1]["id"]), {})
        finally:
            timeout.cancel()
            server.terminate()
