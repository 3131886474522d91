"""Codex's sandbox, and the rules for the commands that run outside it."""

import json
import re
import shlex
from contextlib import suppress
from typing import Any

from agenthome.errors import RefusedError
from agenthome.project.agent import Agent
from agenthome.project.toolchains.definition import table_at
from agenthome.sessions.confinement import git_view, policy, relay
from agenthome.sessions.confinement.policy import Paths
from agenthome.sessions.runtimes import allowed, base
from agenthome.sessions.runtimes.base import Launch
from agenthome.sessions.runtimes.codex import user_files

_OPTIONS = "sandbox_workspace_write"
_ACCESS = {"read": "read", "write": "write", "hide": "deny"}
_TEMPORARY_FOLDERS = {"exclude_slash_tmp": ":slash_tmp", "exclude_tmpdir_env_var": ":tmpdir"}
_THEIR_PATHS = {":slash_tmp": "/tmp", ":tmpdir": "$TMPDIR"}
_STRICT_OPTIONS = {"network_access": False, **dict.fromkeys(_TEMPORARY_FOLDERS, True)}

_Choice = tuple[list[str], dict[str, Any]]
"""The arguments and the settings that choose Codex's sandbox."""


def rules(agent: Agent, launch: Launch) -> str:
    """An allowed command runs outside Codex's sandbox, so a confined agent has none."""
    granted = () if launch.confined_by else allowed.for_agent(agent).granted
    lines = []
    for decision, patterns in (("allow", granted), ("prompt", allowed.ASK)):
        for pattern in patterns:
            with suppress(ValueError):
                words = shlex.split(pattern.removesuffix(" *"))
                if words and "*" not in "".join(words):  # A rule can only match the first words.
                    prefix = json.dumps(words, ensure_ascii=False)
                    lines.append(f'prefix_rule(pattern={prefix}, decision="{decision}")\n')
    return "".join(lines)


def sandbox(agent: Agent, launch: Launch, user_config: dict[str, Any]) -> _Choice:
    system = base.read_config(user_files.SYSTEM_SETTINGS)
    project = base.read_config(launch.command.cwd / ".codex/config.toml")
    config = system | user_config | project
    profile = config.get("default_permissions")
    chosen = (config.get("sandbox_mode"), str(profile).lstrip(":"))
    if launch.confined_by is None and "danger-full-access" in chosen:
        return [], {}
    if launch.confined_by and "read-only" in chosen:
        _refuse_if_unattended(agent, launch)
        return [], {}
    if profile not in (None, ":workspace", ":danger-full-access"):
        # We must not override the paths that the user's own profile denies.
        return _added_folders(_least(agent, launch)), {}
    options = table_at(system, _OPTIONS) | table_at(user_config, _OPTIONS)
    # Only Codex knows whether it trusts the project, so the project's options can only forbid.
    for key, strict in _STRICT_OPTIONS.items():
        if table_at(project, _OPTIONS).get(key) is strict:
            options[key] = strict
    forbids_more = any(options.get(key) is strict for key, strict in _STRICT_OPTIONS.items())
    if launch.confined_by in ("agenthome", "host") and not forbids_more:
        return ["--sandbox", "danger-full-access"], {}  # Its sandbox may not start inside another.
    return _workspace(agent, launch, options, table_at(user_config, "features", "network_proxy"))


def _workspace(
    agent: Agent, launch: Launch, options: dict[str, Any], users_proxy: dict[str, Any]
) -> _Choice:
    """Codex's workspace-write mode, with our limits and the user's `options`."""
    roots = policy.named(options.get("writable_roots", ()), launch.command.cwd)
    paths: Paths = {**dict.fromkeys(roots, "write"), **_least(agent, launch)}
    has_network = options.get("network_access", launch.confined_by is not None)
    settings: dict[str, Any] = {}
    if launch.confined_by:
        limits = policy.for_agent(agent)
        paths |= limits.paths
        if has_network:  # With none at all, a test could not even bind localhost.
            proxy = _proxy(limits.domains, users_proxy)
            # Only signing is worth open sockets: with those of tmux and Docker hidden, Codex takes
            # many times as long to start.
            if policy.signs_commits(agent):
                proxy.setdefault("dangerously_allow_all_unix_sockets", True)
                paths |= policy.control_sockets(agent, launch.command.env)
            settings["features.network_proxy"] = proxy
    closed = [name for key, name in _TEMPORARY_FOLDERS.items() if options.get(key)]
    for folder in policy.named((_THEIR_PATHS[name] for name in closed), launch.command.cwd):
        paths.pop(folder, None)
    if re.search(r"[][*?]", "".join(map(str, paths))):  # A profile would take these for patterns.
        agent.note("Codex's sandbox cannot let git lock refs here, so it should merge, not rebase")
        settings[f"{_OPTIONS}.network_access"] = has_network
        return ["--sandbox", "workspace-write", *_added_folders(_least(agent, launch))], settings
    paths = git_view.allowing_locks(agent, paths, has_view=launch.has_git_view)
    # Codex refuses a read-only link.
    filesystem = {str(path): _ACCESS[paths[path]] for path in paths if not path.is_symlink()}
    settings["default_permissions"] = "agenthome"
    settings["permissions.agenthome"] = {
        "extends": ":workspace",
        "filesystem": filesystem | dict.fromkeys(closed, "read"),
        "network": {"enabled": has_network},
    }
    return ["--add-dir", str(agent.home)], settings


def _proxy(domains: tuple[str, ...], users: dict[str, Any]) -> dict[str, Any]:
    listed = dict.fromkeys(domains, "allow") | table_at(users, "domains")
    return {"allow_local_binding": True} | users | {"enabled": True, "domains": listed}


def _least(agent: Agent, launch: Launch) -> Paths:
    """What the agent needs to commit, and to give its signals."""
    channel = relay.folder(agent) if launch.relay_env else agent.inbox
    paths: Paths = {**policy.for_delivering(agent), channel: "write"}
    return git_view.allowing_locks(agent, paths, has_view=True) if launch.has_git_view else paths


def _added_folders(paths: Paths) -> list[str]:
    folders = (path for path, access in paths.items() if access == "write")
    return [word for folder in folders for word in ("--add-dir", str(folder))]


def _refuse_if_unattended(agent: Agent, launch: Launch) -> None:
    if launch.mode.headless:
        message = f"Codex's own settings make it read-only, so {agent.name} could write nothing"
        hint = "Start it in a window, where it asks, or take that out of Codex's config.toml."
        raise RefusedError("read_only", message, hint)
