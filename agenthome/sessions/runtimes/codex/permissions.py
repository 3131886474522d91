"""Codex's sandbox, and the rules for the commands that run outside it."""

import json
import re
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Any

from agenthome.errors import RefusedError
from agenthome.project.agent import Agent
from agenthome.project.toolchains.definition import table_at
from agenthome.sessions.confinement import policy, relay
from agenthome.sessions.confinement.policy import Paths, Policy
from agenthome.sessions.runtimes import allowed, base
from agenthome.sessions.runtimes.base import Launch

_OPTIONS = "sandbox_workspace_write"
_ACCESS = {"read": "read", "write": "write", "hide": "deny"}
_TEMPORARY_FOLDERS = {"exclude_slash_tmp": ":slash_tmp", "exclude_tmpdir_env_var": ":tmpdir"}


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


def sandbox(
    agent: Agent, launch: Launch, user_config: dict[str, Any]
) -> tuple[list[str], dict[str, Any]]:
    """The arguments and the settings that choose Codex's sandbox."""
    own = (base.read_config(Path("/etc/codex/config.toml")), user_config)
    project = base.read_config(launch.command.cwd / ".codex/config.toml")
    config = own[0] | own[1] | project
    mode, profile = config.get("sandbox_mode"), config.get("default_permissions")
    is_unlimited = "danger-full-access" in (mode, str(profile).lstrip(":"))
    if launch.confined_by is None and is_unlimited:
        return [], {}
    if launch.confined_by and "read-only" in (mode, str(profile).lstrip(":")):
        _refuse_if_unattended(agent, launch)
        return [], {}
    if profile not in (None, ":workspace") and not is_unlimited:
        # We must not override the paths that the user's own profile denies.
        return _added_folders(_least(agent, launch).paths), {}
    if launch.confined_by in ("agenthome", "host"):  # Its sandbox may not start inside another.
        return ["--sandbox", "danger-full-access"], {}
    # Only Codex knows whether it trusts the project, so the project's options can only forbid.
    options = table_at(own[0], _OPTIONS) | table_at(own[1], _OPTIONS)
    for key, value in table_at(project, _OPTIONS).items():
        if value is (key != "network_access"):
            options[key] = value
    return _workspace(agent, launch, options)


def _workspace(
    agent: Agent, launch: Launch, options: dict[str, Any]
) -> tuple[list[str], dict[str, Any]]:
    """Codex's workspace-write mode, with our limits and the user's `options`."""
    limits = policy.for_agent(agent) if launch.confined_by else Policy({})
    roots = policy.named(options.get("writable_roots", ()), launch.command.cwd)
    least = _least(agent, launch).paths
    paths: Paths = {**dict.fromkeys(roots, "write"), **limits.paths, **least}
    has_network = options.get("network_access", launch.confined_by is not None)
    settings: dict[str, Any] = {}
    if launch.confined_by and has_network:
        # With no network at all, a test could not even bind localhost.
        domains = dict.fromkeys(limits.domains, "allow")
        proxy = {"enabled": True, "allow_local_binding": True, "domains": domains}
        settings["features.network_proxy"] = proxy
    if any(
        re.search(r"[][*?]", str(path)) for path in paths
    ):  # A profile takes these for patterns.
        agent.note("Codex's sandbox cannot let git lock refs here, so it should merge, not rebase")
        settings[f"{_OPTIONS}.network_access"] = has_network
        return ["--sandbox", "workspace-write", *_added_folders(paths)], settings
    filesystem = {}
    for path, access in policy.with_writable_git_dir(agent, paths).items():
        if not path.is_symlink():  # Codex refuses a read-only link.
            filesystem[str(path)] = _ACCESS[access]
    for key, name in _TEMPORARY_FOLDERS.items():
        if options.get(key):
            filesystem[name] = "read"
            filesystem.pop(
                "/tmp" if name == ":slash_tmp" else launch.command.env.get("TMPDIR", ""), None
            )
    profile = {
        "extends": ":workspace",
        "filesystem": filesystem,
        "network": {"enabled": has_network},
    }
    settings |= {"default_permissions": "agenthome", "permissions.agenthome": profile}
    return ["--add-dir", str(agent.home)], settings


def _least(agent: Agent, launch: Launch) -> Policy:
    """What the agent needs to commit, and to give its signals."""
    channel = relay.folder(agent) if launch.relay_env else agent.inbox
    return Policy({**policy.for_delivering(agent), channel: "write"})


def _added_folders(paths: Paths) -> list[str]:
    folders = (path for path, access in paths.items() if access == "write" and path.is_dir())
    return [word for folder in folders for word in ("--add-dir", str(folder))]


def _refuse_if_unattended(agent: Agent, launch: Launch) -> None:
    if launch.mode.headless:
        message = f"Codex's own settings make it read-only, so {agent.name} could write nothing"
        hint = (
            "Start it in a window, where it asks, or take that setting out of Codex's config.toml."
        )
        raise RefusedError("read_only", message, hint)
