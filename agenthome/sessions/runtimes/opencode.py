"""opencode. Most of the work is done by a plugin, `opencode.js`."""

import json
from collections.abc import Iterator
from typing import Any

from agenthome.project.agent import Agent
from agenthome.project.config import load
from agenthome.project.site import Outage
from agenthome.project.store import identity
from agenthome.project.task import Usage
from agenthome.sessions.runtimes import allowed, base, hooks, provider_errors
from agenthome.sessions.runtimes.base import Adapter, Launch, RunEvent, Runtime, option
from agenthome.sessions.runtimes.report_hook import describe_call

_CONFIG_VARIABLE = "OPENCODE_CONFIG_CONTENT"
_WITHOUT_BOX = r"\A[^┃]*\Z"  # It loads our plugin some seconds before it draws its input box.


def _configure(agent: Agent, launch: Launch) -> Launch:
    commands: tuple[str, ...] = ("*",)
    folders = ["*"]
    if not launch.confined_by:
        commands, folders = allowed.for_agent(agent).commands, [f"{agent.home}/*"]
    rules = {"allow": commands, "ask": allowed.ASK, "folders": folders}
    plugin = hooks.write_plugin(agent, "opencode.js", headless=launch.mode.headless, **rules)
    config = load.parse(launch.command.env.get(_CONFIG_VARIABLE) or "{}", ".json", _CONFIG_VARIABLE)
    # The variable may come from a coordinating agent, and name that agent's plugin.
    others = [entry for entry in config.get("plugin", []) if identity.RUNTIME not in entry]
    env = {_CONFIG_VARIABLE: json.dumps({**config, "plugin": [*others, plugin.as_uri()]})}
    args = ["run", "--format", "json"] if launch.mode.headless else []
    args += option("--model", launch.model)
    args += option("--session", launch.conversation)
    args += option("--" if launch.mode.headless else "--prompt", launch.prompt)
    return launch.adding(args, env)


def _read_event(event: dict[str, Any]) -> Iterator[RunEvent]:
    part = event.get("part", {})
    if event["type"] == "step_start":
        yield RunEvent(conversation=event["sessionID"])
    elif event["type"] == "text":
        yield RunEvent(part["text"])
    elif event["type"] == "tool_use":
        call = describe_call(part["tool"], part["state"]["input"])
        error = part["state"].get("error", "")
        was_denied = "rejected permission" in error or "a rule which prevents" in error
        if was_denied:
            yield RunEvent(denied=call)
        else:
            yield RunEvent(f"> {call}", call=part["callID"], output=part["state"].get("output"))
    elif event["type"] == "step_finish":
        yield RunEvent(usage=Usage(part["tokens"]["total"], part["cost"]))
    elif event["type"] == "error":
        name, details = event["error"]["name"], event["error"].get("data", {})
        message = details.get("message") or name
        outage = provider_errors.from_error(message, details.get("statusCode"))
        if name == "ProviderAuthError":
            outage = Outage("login")
        yield RunEvent(error=message, outage=outage)


RUNTIME = Runtime(
    ("opencode",),
    prompt=("--prompt", "{prompt}"),
    env=("OPENCODE_*", *base.PROVIDER_KEYS),
    state=tuple(f"~/{d}/opencode/" for d in (".config", ".cache", ".local/share", ".local/state")),
    adapter=Adapter(
        _configure,
        _read_event,
        "┃",
        loading=_WITHOUT_BOX,
        resuming=_WITHOUT_BOX,  # It ignores --prompt beside --session.
        reports_cost=True,
        sign_in="opencode auth login",
        start_race=("database is locked", "Failed query:"),
    ),
)
