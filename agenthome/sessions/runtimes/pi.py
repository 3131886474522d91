"""pi. It asks for no permissions, and finds the role in the home above its worktree."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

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


def _launch(start: Start) -> Launch:
    extension = start.folder / "pi.js"
    hook = json.dumps(str(start.home / hooks.SCRIPT))
    source = f"const hook = {hook}\n{Path(__file__).with_suffix('.js').read_text()}"
    args = [
        *("--extension", str(extension), "--skill", str(start.home / ".agents/skills")),
        *option("--session", start.conversation),
        *(("--mode", "json") if start.headless else ("--tui-mode", "regular")),
        *option("--", start.prompt),
    ]
    return Launch(args, files={extension: source})


def _read_output(event: dict[str, Any]) -> Iterator[Output]:
    if event["type"] == "session":
        yield Output(conversation=event["id"])
    elif event["type"] == "tool_execution_start":
        yield Output(f"> {describe_call(event['toolName'], event['args'])}")
    elif event["type"] == "message_end" and event["message"]["role"] == "assistant":
        message, usage = event["message"], event["message"]["usage"]
        yield from (Output(part["text"]) for part in message["content"] if part["type"] == "text")
        yield Output(usage=Usage(usage["totalTokens"], usage["cost"]["total"]))
        yield Output(error=message.get("errorMessage"))


RUNTIME = Runtime(
    ("pi",),
    env=("PI_*", *PROVIDER_KEYS),
    state=("~/.pi/", "$PI_CODING_AGENT_DIR/"),
    adapter=Adapter(_launch, _read_output, "", reports_cost=True),
    starts_in_worktree=True,
)
