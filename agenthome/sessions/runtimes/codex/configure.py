"""The command line and the settings that Codex starts with."""

import json
import os
import re
import shlex
import subprocess
import threading
from contextlib import suppress
from itertools import starmap
from pathlib import Path
from typing import Any

from agenthome.project.agent import Agent
from agenthome.project.store import identity
from agenthome.sessions.runtimes import allowed, base, hooks
from agenthome.sessions.runtimes.base import Launch, option
from agenthome.sessions.runtimes.codex import user_files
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
_SANDBOX_TABLE = "sandbox_workspace_write"
_KEPT_FILES = (*allowed.MAINS_GIT_FILES, "packed-refs", "shallow")
# Codex creates a read-only path that has gone, and main would then seem to be in a rebase.
_TEMPORARY_FOLDERS = ("rebase-merge", "rebase-apply", "sequencer")


def configure(agent: Agent, launch: Launch) -> Launch:
    files.write(agent.home / ".codex/rules/agenthome.rules", _rules(agent))
    user_config = base.read_config(user_files.folder(launch) / "config.toml")
    # Without --no-daemon, all agents' tools run in one daemon, with the first agent's environment.
    args = ["exec", "--json"] if launch.mode.headless else ["--no-daemon", "--no-alt-screen"]
    args += _flags(_SETTINGS)
    args += _sandbox(agent, launch, user_config)
    args += _hooks(agent, launch, user_config)
    args += option("resume", launch.conversation)
    if launch.prompt:
        args.append(launch.prompt)
    return launch.adding(args, allowed.without_maintenance(launch.command.env))


def _flags(settings: dict[str, Any]) -> list[str]:
    return [word for key, value in settings.items() for word in ("-c", f"{key}={base.toml(value)}")]


def _sandbox(agent: Agent, launch: Launch, user_config: dict[str, Any]) -> list[str]:
    """Git and the task's checks stay in Codex's sandbox, which gets the folders that they write."""
    system = base.read_config(Path("/etc/codex/config.toml"))
    project = base.read_config(launch.command.cwd / ".codex/config.toml")
    config = system | user_config | project
    if config.get("sandbox_mode") == "danger-full-access":
        return []
    folders = [agent.home, agent.inbox]
    if agent.has_worktree:
        shared = (agent.context.common / name for name in allowed.WRITTEN_BY_COMMITS)
        folders += [agent.checkout.git_dir, *filter(Path.is_dir, shared)]
    args = [word for folder in folders for word in ("--add-dir", str(folder))]
    if "default_permissions" in config:  # We must not override the paths that this profile denies.
        return args
    if agent.has_worktree and not (agent.context.common / "reftable").is_dir():
        options = system.get(_SANDBOX_TABLE, {}) | user_config.get(_SANDBOX_TABLE, {})
        profile = _profile(agent, options)
        # Only Codex knows whether it trusts the project's options.
        command = shlex.join(launch.command.argv)
        is_set_elsewhere = _SANDBOX_TABLE in project or _SANDBOX_TABLE in command
        if not is_set_elsewhere and all(starmap(_can_be_in_profile, profile["filesystem"].items())):
            settings = {"default_permissions": "agenthome", "permissions.agenthome": profile}
            return [*_flags(settings), *args]
        agent.note("Codex's sandbox cannot let git lock refs here, so it should merge, not rebase")
    return ["--sandbox", "workspace-write", *args]


def _profile(agent: Agent, options: dict[str, Any]) -> dict[str, Any]:
    """Codex's workspace-write mode with the user's `options`, in which git can lock its refs.

    Each commit and merge creates `packed-refs.lock` at the top of the shared git dir. Without that
    lock, a rebase leaves a cherry-pick that can never be ended. Only a permission profile can make
    the folder writable, and keep what is in it read-only.
    """
    common = agent.context.common
    access = dict.fromkeys((*options.get("writable_roots", ()), str(common)), "write")
    for key, folder in (("exclude_slash_tmp", ":slash_tmp"), ("exclude_tmpdir_env_var", ":tmpdir")):
        if options.get(key):
            access[folder] = "read"
    with suppress(FileExistsError):
        (common / "hooks").mkdir()
    for entry in common.glob("[!.]*"):  # Names with a dot are Codex's own mount points.
        is_kept = entry.is_dir() or entry.is_symlink() or entry.name in _KEPT_FILES
        if is_kept and entry.name not in (*allowed.WRITTEN_BY_COMMITS, *_TEMPORARY_FOLDERS):
            access[str(entry)] = "read"
    pointers = (agent.checkout.git_dir / name for name in allowed.POINTER_FILES)
    access |= {str(path): "read" for path in pointers if path.exists()}
    network = {"enabled": options.get("network_access", False)}
    return {"extends": ":workspace", "filesystem": access, "network": network}


def _can_be_in_profile(path: str, access: str) -> bool:
    """Codex refuses a relative path, a wildcard, and a read-only path that is a link."""
    is_plain = re.fullmatch(r"[/~:][^][*?]*", path) is not None
    return is_plain and not (access == "read" and os.path.islink(path))


def _rules(agent: Agent) -> str:
    """An allowed command runs outside Codex's sandbox. The strictest matching rule wins."""
    lines = []
    granted = allowed.for_agent(agent).granted
    for decision, patterns in (("allow", granted), ("prompt", allowed.ASK)):
        for pattern in patterns:
            with suppress(ValueError):
                words = shlex.split(pattern.removesuffix(" *"))
                if words and "*" not in "".join(words):  # A rule can only match the first words.
                    prefix = json.dumps(words, ensure_ascii=False)
                    lines.append(f'prefix_rule(pattern={prefix}, decision="{decision}")\n')
    return "".join(lines)


def _hooks(agent: Agent, launch: Launch, user_config: dict[str, Any]) -> list[str]:
    """The flags for our hooks, once the user has approved them. Codex would stop at a dialog.

    An approval covers a hook's exact text, so the text is the same for every agent.
    """
    script = f'"$AGENTHOME_HOME/{hooks.SCRIPT}"'
    registered = hooks.settings(script, "PreToolUse", "apply_patch", _REPORTED)
    flags = _flags({f"hooks.{event}": hook for event, hook in registered.items()})
    root = agent.context.root
    has_approved_any = "<session-flags>" in str(user_config.get("hooks"))
    if has_approved_any and _are_approved(launch.adding(flags), root):
        return flags
    command = shlex.join([*launch.command.argv, "--no-daemon", "--cd", str(root), *flags])
    approve = base.write_config(agent, "approve-codex-hooks", f"exec {command}\n")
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
