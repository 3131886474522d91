"""Reading the JSON that Claude Code prints in a headless run."""

from collections.abc import Iterator
from typing import Any

from agenthome.project.task import Usage
from agenthome.sessions.runtimes.base import RunEvent
from agenthome.sessions.runtimes.report_hook import describe_call


def read_event(event: dict[str, Any]) -> Iterator[RunEvent]:
    if event["type"] == "assistant":
        yield RunEvent(conversation=event["session_id"])
        for block in event["message"]["content"]:
            if block["type"] == "tool_use":
                yield RunEvent(f"> {describe_call(block['name'], block['input'])}")
            elif block["type"] == "text":
                yield RunEvent(block["text"])
    elif event["type"] == "result":
        counts = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
        tokens = sum(model[key] for model in event["modelUsage"].values() for key in counts)
        yield RunEvent(usage=Usage(tokens, event["total_cost_usd"]))
        for call in event["permission_denials"]:
            yield RunEvent(denied=describe_call(call["tool_name"], call["tool_input"]))
        if event["is_error"]:
            yield RunEvent(error=event.get("result") or " ".join(event.get("errors", ["failed"])))
