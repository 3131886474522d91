"""pi. It asks for no permissions, and finds the role in the home above its worktree."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from agenthome.project.agent import Agent
from agenthome.project.task import Usage
from agenthome.results.agents import Command
from agenthome.sessions.runtimes import base, hooks, provider_errors
from agenthome.sessions.runtimes.base import Adapter, Launch, RunEvent, Runtime, option
from agenthome.sessions.runtimes.report_hook import describe_call


def _configure(agent: Agent, launch: Launch) -> Launch:
    args = ["--extension", str(hooks.write_plugin(agent, "pi.js"))]
    args += ["--skill", str(agent.home / ".agents/skills")]
    args += ["--mode", "json"] if launch.mode.headless else ["--tui-mode", "regular"]
    args += option("--model", launch.model)
    args += option("--session", launch.conversation)
    return launch.adding(args + option("--", launch.prompt))


def _read_event(event: dict[str, Any]) -> Iterator[RunEvent]:
    if event["type"] == "session":
        yield RunEvent(conversation=event["id"])
    elif event["type"] == "tool_execution_start":
        described = describe_call(event["toolName"], event["args"])
        yield RunEvent(f"> {described}", call=event["toolCallId"])
    elif event["type"] == "tool_execution_end":
        yield RunEvent(call=event["toolCallId"], output=str(event["result"]))
    elif event["type"] == "message_end" and event["message"]["role"] == "assistant":
        message, usage = event["message"], event["message"]["usage"]
        yield RunEvent(turn="going", payer=message.get("provider"))  # It retries by itself.
        yield from (RunEvent(part["text"]) for part in message["content"] if part["type"] == "text")
        yield RunEvent(usage=Usage(usage["totalTokens"], usage["cost"]["total"]))
        if error := message.get("errorMessage"):
            yield RunEvent(error=error, outage=provider_errors.from_error(error))


def _is_subscription(command: Command, provider: str) -> bool:
    folder = Path(command.env.get("PI_CODING_AGENT_DIR") or "~/.pi/agent").expanduser()
    login = base.read_config(folder / "auth.json").get(provider)
    return isinstance(login, dict) and login.get("type") == "oauth"


RUNTIME = Runtime(
    ("pi",),
    env=("PI_*", *base.PROVIDER_KEYS),
    state=("~/.pi/", "$PI_CODING_AGENT_DIR/"),
    adapter=Adapter(
        _configure, _read_event, "", reports_cost=True, is_subscription=_is_subscription
    ),
)
