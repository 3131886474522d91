"""Gemini CLI."""

import json
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from agenthome.config import load
from agenthome.errors import InputError
from agenthome.results import Activity
from agenthome.runtimes import hooks
from agenthome.runtimes.allowed import Allowed
from agenthome.runtimes.definition import (
    Adapter,
    Launch,
    Observation,
    Output,
    Runtime,
    Start,
    Usage,
    Window,
    option,
)
from agenthome.runtimes.report_hook import describe_call
from agenthome.state import identity

_DEFAULTS_VARIABLE = "GEMINI_CLI_SYSTEM_DEFAULTS_PATH"
_SYSTEM_FOLDER = (
    "/Library/Application Support/GeminiCli" if sys.platform == "darwin" else "/etc/gemini-cli"
)
_REPORTED = ("SessionStart", "BeforeAgent", "AfterTool", "Notification", "AfterAgent")
_TITLE_SIGNS: dict[str, Activity] = {"✋": "waiting", "✦": "working", "⏲": "working", "◇": "idle"}


def _launch(start: Start) -> Launch:
    defaults, policy = start.folder / "gemini-defaults.json", start.folder / "gemini-policy.toml"
    args = [
        *option("--resume", start.conversation),
        *(("--output-format", "stream-json") if start.headless else ()),
        *option("--prompt" if start.headless else "--prompt-interactive", start.prompt),
    ]
    env = {_DEFAULTS_VARIABLE: str(defaults)}
    # Gemini CLI trusts by path, so it would ask again about a worktree outside the checkout.
    if _is_trusted(start, start.root):
        env["GEMINI_CLI_TRUST_WORKSPACE"] = "true"
    files = {
        defaults: json.dumps(_defaults(start, policy), indent=1),
        policy: _policy(start.allowed),
    }
    return Launch(args, env, files)


def _user_folder(start: Start) -> Path:
    return Path(start.env.get("GEMINI_CLI_HOME") or Path.home(), ".gemini")


def _defaults(start: Start, policy: Path) -> dict[str, Any]:
    """The machine's default settings, plus ours. The user's and the project's go on top."""
    inherited = start.env.get(_DEFAULTS_VARIABLE, "")
    if not inherited or identity.RUNTIME in inherited:  # It may be that of a coordinating agent.
        inherited = f"{_SYSTEM_FOLDER}/system-defaults.json"
    settings: dict[str, Any] = load.read(Path(inherited)) if Path(inherited).exists() else {}
    script = hooks.script_in(start.home)
    for event, added in hooks.settings(
        script, "BeforeTool", "write_file|replace", _REPORTED
    ).items():
        settings.setdefault("hooks", {}).setdefault(event, []).extend(added)
    # This also loads the role, through the home's GEMINI.md.
    settings.setdefault("context", {}).setdefault("includeDirectories", []).append(str(start.home))
    # Naming any policy turns off the user's own folder of policies, unless that is named too.
    settings.setdefault("policyPaths", []).extend(
        map(str, (policy, _user_folder(start) / "policies"))
    )
    return settings


def _policy(allowed: Allowed) -> str:
    """These have the lowest priorities, so that the user's own rules win."""
    rules: list[dict[str, object]] = [
        {"toolName": ["write_file", "replace"], "decision": "allow", "priority": 0}
    ]
    for priority, decision, patterns in (
        (0, "allow", allowed.commands),
        (1, "ask_user", allowed.ask),
    ):
        shared = {"toolName": "run_shell_command", "decision": decision, "priority": priority}
        rules += [{**shared, "commandRegex": _command_regex(pattern)} for pattern in patterns]
    return "".join(
        "[[rule]]\n"
        + "".join(f"{k} = {json.dumps(v, ensure_ascii=False)}\n" for k, v in rule.items())
        for rule in rules
    )


def _command_regex(pattern: str) -> str:
    """Gemini CLI matches this against the command as JSON, from just after the opening quote."""
    pieces = json.dumps(pattern.removesuffix(" *"), ensure_ascii=False)[1:-1].split("*")
    escaped = ".*".join(re.sub(r"([][\\.+?(){}|^$])", r"\\\1", piece) for piece in pieces)
    return escaped + ('[ "]' if pattern.endswith(" *") else '"')


def _is_trusted(start: Start, folder: Path) -> bool:
    """Whether the user has told Gemini CLI to trust a folder. The deepest entry decides."""
    default = _user_folder(start) / "trustedFolders.json"
    with suppress(InputError):
        entries = load.read(Path(start.env.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or default))
        for name in sorted(entries, key=len, reverse=True):
            covered = Path(name).parent if entries[name] == "TRUST_PARENT" else Path(name)
            if folder.is_relative_to(covered):
                return entries[name] in ("TRUST_FOLDER", "TRUST_PARENT")
    return False


def _observe(window: Window) -> Observation | None:
    activity = _TITLE_SIGNS.get(window.title[:1])
    # The title also says "Ready" behind the dialogs that come before the session starts.
    return Observation(activity) if activity and window.conversation else None


def _read_output(event: dict[str, Any]) -> Iterator[Output]:
    if event["type"] == "init":
        yield Output(conversation=event["session_id"])
    elif event["type"] == "message" and event["role"] == "assistant":
        yield Output(event["content"])
    elif event["type"] == "tool_use":
        yield Output(f"> {describe_call(event['tool_name'], event['parameters'])}")
    elif event["type"] == "tool_result" and event["status"] == "error":
        if event["error"]["type"] in ("policy_violation", "tool_not_registered"):
            yield Output(denied=event["tool_id"].partition("__")[0])
    elif event["type"] == "result":
        yield Output(error=event.get("error", {}).get("message"))
        yield Output(usage=Usage(event["stats"]["total_tokens"]))


RUNTIME = Runtime(
    ("gemini",),
    prompt=("-i", "{prompt}"),
    env=("GEMINI_*", "GOOGLE_API_KEY", "GOOGLE_GEMINI_*", "GOOGLE_GENAI_*", "GOOGLE_CLOUD_PROJECT"),
    state=("~/.gemini/",),
    adapter=Adapter(_launch, _read_output, "│? *[>*]", _observe),
    starts_in_worktree=True,
)
