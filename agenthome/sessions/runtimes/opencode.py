"""opencode. Most of the work is done by a plugin, `opencode.js`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from agenthome.project.config import load
from agenthome.project.store import identity
from agenthome.project.task import Usage
from agenthome.sessions.runtimes import hooks
from agenthome.sessions.runtimes.definition import (
    PROVIDER_KEYS,
    Adapter,
    Launch,
    Output,
    Runtime,
    Start,
    option,
)
from agenthome.sessions.runtimes.report_hook import describe_call

_CONFIG_VARIABLE = "OPENCODE_CONFIG_CONTENT"
_WITHOUT_BOX = r"\A[^┃]*\Z"  # It loads our plugin some seconds before it draws its input box.


def _launch(start: Start) -> Launch:
    plugin = start.folder / "opencode.js"
    agent = {
        "home": str(start.home),
        "hook": str(start.home / hooks.SCRIPT),
        "allow": start.allowed.commands,
        "ask": start.allowed.ask,
    }
    source = f"const agent = {json.dumps(agent)}\n{Path(__file__).with_suffix('.js').read_text()}"
    config = load.parse(start.env.get(_CONFIG_VARIABLE) or "{}", ".json", _CONFIG_VARIABLE)
    # The variable may come from a coordinating agent, and name that agent's plugin.
    others = [entry for entry in config.get("plugin", []) if identity.RUNTIME not in entry]
    env = {_CONFIG_VARIABLE: json.dumps({**config, "plugin": [*others, plugin.as_uri()]})}
    args = [
        *(("run", "--format", "json") if start.headless else ()),
        *option("--session", start.conversation),
        *option("--" if start.headless else "--prompt", start.prompt),
    ]
    return Launch(args, env, {plugin: source})


def _read_output(event: dict[str, Any]) -> Iterator[Output]:
    part = event.get("part", {})
    if event["type"] == "step_start":
        yield Output(conversation=event["sessionID"])
    elif event["type"] == "text":
        yield Output(part["text"])
    elif event["type"] == "tool_use":
        call, error = (
            describe_call(part["tool"], part["state"]["input"]),
            part["state"].get("error", ""),
        )
        was_denied = "rejected permission" in error or "a rule which prevents" in error
        yield Output(denied=call) if was_denied else Output(f"> {call}")
    elif event["type"] == "step_finish":
        yield Output(usage=Usage(part["tokens"]["total"], part["cost"]))
    elif event["type"] == "error":
        yield Output(error=event["error"].get("data", {}).get("message") or event["error"]["name"])


RUNTIME = Runtime(
    ("opencode",),
    prompt=("--prompt", "{prompt}"),
    env=("OPENCODE_*", *PROVIDER_KEYS),
    state=tuple(f"~/{d}/opencode/" for d in (".config", ".cache", ".local/share", ".local/state")),
    adapter=Adapter(
        _launch,
        _read_output,
        "┃",
        loading=_WITHOUT_BOX,
        resuming=_WITHOUT_BOX,  # It ignores --prompt beside --session.
        reports_cost=True,
        start_race=("database is locked", "Failed query:"),
    ),
    starts_in_worktree=True,
)
