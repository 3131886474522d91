"""Our hooks in Codex, which the user must approve once.

Codex stops at a dialog when it is given a hook that is not approved. So the hooks are left out
until they are. An approval covers a hook's exact text, so the text is the same for every agent.
"""

import json
import shlex
import subprocess
import threading
from contextlib import suppress
from typing import Any

from agenthome.sessions.runtimes import hooks
from agenthome.sessions.runtimes.definition import Launch, Start

_REPORTED = ("UserPromptSubmit", "PermissionRequest", "Stop")
_TIMEOUT_SECONDS = 10


def launch(start: Start, user_config: dict[str, Any]) -> Launch:
    """The hooks' flags. Until they are approved, a script that shows the dialog instead."""
    script = f'"$AGENTHOME_HOME/{hooks.SCRIPT}"'
    registered = hooks.settings(script, "PreToolUse", "apply_patch", _REPORTED)
    flags = [
        w for event, hook in registered.items() for w in ("-c", f"hooks.{event}={_toml(hook)}")
    ]
    has_approved_any = "<session-flags>" in str(user_config.get("hooks"))
    if has_approved_any and _are_approved(start, flags):
        return Launch(flags)
    approve = start.folder / "approve-codex-hooks"
    command = shlex.join([*start.command, "--no-daemon", "--cd", str(start.root), *flags])
    note = (
        "Codex runs without the write hook until you approve it, once for all agents: "
        f'run `sh {shlex.quote(str(approve))}`, choose "Trust all", quit, and restart the agent'
    )
    return Launch([], files={approve: f"exec {command}\n"}, notes=(note,))


def _are_approved(start: Start, flags: list[str]) -> bool:
    """Ask Codex, since only it knows how it digests a hook."""
    client = {"name": "agenthome", "version": "1"}
    requests: list[dict[str, Any]] = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": client}},
        {"method": "initialized"},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [str(start.root)]}},
    ]
    with suppress(OSError, ValueError, LookupError):
        (answer,) = _ask_app_server(start, flags, requests)["result"]["data"]
        ours = [hook for hook in answer["hooks"] if hook["source"] == "sessionFlags"]
        return bool(ours) and all(hook["trustStatus"] == "trusted" for hook in ours)
    return False


def _ask_app_server(start: Start, flags: list[str], requests: list[dict[str, Any]]) -> Any:
    """The answer to the last request. The server exits if its stdin ends, so that stays open."""
    with subprocess.Popen(
        [*start.command, *flags, "app-server"],
        cwd=start.root,
        env=start.env,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    ) as server:
        assert server.stdin and server.stdout
        timeout = threading.Timer(_TIMEOUT_SECONDS, server.terminate)
        timeout.start()
        try:
            print(*map(json.dumps, requests), sep="\n", file=server.stdin, flush=True)
            answers = map(json.loads, server.stdout)
            return next((a for a in answers if a.get("id") == requests[-1]["id"]), {})
        finally:
            timeout.cancel()
            server.terminate()


def _toml(value: object) -> str:
    """An inline TOML value. Only tables are written differently from JSON."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}={_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_toml, value)) + "]"
    return json.dumps(value)
