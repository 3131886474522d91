"""Claude Code's permission rules and sandbox. Deny and ask rules win over any allow rule."""

import re
import tempfile
from pathlib import Path
from typing import Any

from agenthome.git.gitconfig import literal_pattern
from agenthome.project.agent import Agent
from agenthome.project.toolchains.definition import table_at
from agenthome.sessions.confinement import git_view, policy, relay
from agenthome.sessions.confinement.policy import Policy
from agenthome.sessions.runtimes import allowed, base
from agenthome.sessions.runtimes.base import Launch
from agenthome.sessions.runtimes.claude_code import user_files

_STRICT_MODES = ("plan", "dontAsk")
_LEAVING_THE_SANDBOX = "dangerouslyDisableSandbox:true"


def settings(agent: Agent, launch: Launch) -> dict[str, Any]:
    rules: dict[str, Any] = {
        "additionalDirectories": [str(agent.home)],
        "allow": [_path_rule("Edit", agent.home)],
        "ask": [_rule("Bash", command) for command in allowed.ASK],
    }
    users = _users_settings(agent, launch)
    asks_by_choice = users["sandbox"].get("autoAllowBashIfSandboxed") is False
    if launch.confined_by is None or asks_by_choice:
        rules["allow"] += [_rule("Bash", command) for command in allowed.for_agent(agent).commands]
    else:
        rules["allow"] += ["Bash", "Read"]
    if launch.confined_by is None:
        return {"permissions": rules}
    # In `auto` mode it sets the rule for Bash aside. With no permissions, it could edit any file.
    if users["permissions"].get("defaultMode") not in _STRICT_MODES:
        rules["defaultMode"] = "dontAsk" if launch.mode.headless else "default"
    if launch.confined_by != "runtime":
        rules["allow"].append("Edit")
        return {"permissions": rules}
    limits = _without_exceptions(agent, launch, policy.for_agent(agent))
    # The edit tool runs outside the sandbox. The write hook also keeps it out of git's files.
    editable = [path for path in limits.with_access("write") if path != git_view.REAL]
    rules["allow"] += [_path_rule("Edit", path) for path in editable]
    closed = (path for path in limits.with_access("read") if set(path.parents) & set(editable))
    rules["deny"] = [_path_rule("Edit", path) for path in closed]
    rules["deny"] += [_path_rule("Read", path) for path in limits.with_access("hide")]
    # The rule for Bash must not approve a command that runs outside the sandbox.
    excluded = (_rule("Bash", str(command)) for command in users["sandbox"]["excludedCommands"])
    rules["ask"] += [rule for rule in excluded if rule not in users["permissions"]["allow"]]
    rules["ask"].append(_rule("Bash", _LEAVING_THE_SANDBOX))
    return {"permissions": rules, "sandbox": _sandbox(agent, launch, limits, users["sandbox"])}


def _sandbox(agent: Agent, launch: Launch, limits: Policy, users: dict[str, Any]) -> dict[str, Any]:
    sockets = policy.control_sockets(agent, launch.command.env)
    readable = policy.named(agent.context.settings.sandbox.read, agent.context.root)
    paths = {
        "allowWrite": [*limits.with_access("write"), relay.folder(agent)],
        "denyWrite": limits.with_access("read"),
        "denyRead": [*limits.with_access("hide"), *sockets],
        "allowRead": [*readable, *policy.signing_keys(agent)],  # By itself, it hides keys.
    }
    filesystem = {key: list(map(str, listed)) for key, listed in paths.items()}
    network: dict[str, Any] = {"allowLocalBinding": True}
    if policy.IS_MACOS:  # There it can open sockets by their paths.
        temporary = Path(tempfile.gettempdir()).resolve()  # /var is a link, and rules follow none.
        network["allowUnixSockets"] = [str(agent.home), str(temporary)]
    else:
        network["allowAllUnixSockets"] = True
    for key in table_at(users, "network"):
        network.pop(key, None)
    sandbox = {
        "enabled": True,
        "failIfUnavailable": True,
        "excludedCommands": allowed.ASK,  # A person approves each of these.
        "filesystem": {**filesystem, "disabled": False},
        "network": {**network, "allowedDomains": limits.domains},
    }
    if launch.mode.headless:
        sandbox["allowUnsandboxedCommands"] = False
    return sandbox


def _without_exceptions(agent: Agent, launch: Launch, limits: Policy) -> Policy:
    """The same limits for a sandbox in which nothing below a read-only folder can be writable."""
    paths = git_view.allowing_locks(agent, limits.paths, has_view=launch.has_git_view)
    writable = [relay.folder(agent), *(path for path in paths if paths[path] == "write")]
    for folder in [path for path in paths if paths[path] == "read"]:
        if any(path.is_relative_to(folder) for path in writable):
            del paths[folder]
            # If the repo is in /tmp, for one, then /tmp must stay closed.
            for above in set(limits.shared).intersection(folder.parents):
                paths.pop(above, None)
    return limits.replace(paths=paths)


def _users_settings(agent: Agent, launch: Launch) -> dict[str, dict[str, Any]]:
    """The rules and the sandbox in Claude Code's own settings, merged as it merges them."""
    project = launch.command.cwd / ".claude"
    local = (folder / "settings.local.json" for folder in (agent.context.root / ".claude", project))
    merged: dict[str, dict[str, Any]] = {
        "permissions": {"allow": []},
        "sandbox": {"excludedCommands": []},
    }
    paths = user_files.settings(launch.command.env, project / "settings.json", *local)
    for data in map(base.read_config, paths):
        for name, table in merged.items():
            for key, value in table_at(data, name).items():
                if not isinstance(table.get(key), list):
                    table[key] = value
                elif isinstance(value, list):
                    table[key] += value
    return merged


def _path_rule(tool: str, path: Path) -> str:
    below = "" if path.is_file() else "/**"
    return _rule(tool, f"/{literal_pattern(str(path))}{below}")


def _rule(tool: str, pattern: str) -> str:
    escaped = re.sub(r"([\\()])", r"\\\1", pattern)
    return f"{tool}({escaped})"
