"""Reading the JSON that Claude Code prints in a headless run."""

from collections.abc import Iterator
from typing import Any

from agenthome.project.site import Outage, OutageCause
from agenthome.project.task import Usage
from agenthome.sessions.runtimes import provider_errors
from agenthome.sessions.runtimes.base import RunEvent
from agenthome.sessions.runtimes.report_hook import describe_call

# Not `rate_limit`, for which other events say whether it is the plan's limit.
_CAUSES: dict[str, OutageCause] = {
    "authentication_failed": "login",
    "oauth_org_not_allowed": "login",
    "cloud_credential_error": "login",
    "billing_error": "credit",
    "server_error": "down",
    "overloaded": "down",
}


def read_event(event: dict[str, Any]) -> Iterator[RunEvent]:
    if event["type"] == "system" and event["subtype"] == "init":
        # This comes again each time that a background command wakes the model.
        yield RunEvent(turn="going", payer=event.get("apiKeySource"))
    elif event["type"] == "rate_limit_event":
        yield _read_limit(event["rate_limit_info"])
    elif event["type"] == "assistant":
        yield from _read_message(event)
    elif event["type"] == "user":
        yield from _read_outputs(event["message"]["content"])
    elif event["type"] == "result":
        yield from _read_result(event)


def _read_limit(limit: dict[str, Any]) -> RunEvent:
    if limit.get("isUsingOverage"):
        return RunEvent(payer="extra usage")
    if limit["status"] != "rejected":
        return RunEvent()
    if isinstance(limit.get("resetsAt"), int | float):
        return RunEvent(outage=Outage("limit", resets_at=limit["resetsAt"]))
    is_spent = limit.get("rateLimitType") == "overage"
    return RunEvent(outage=Outage("credit" if is_spent else "limit"))


def _read_message(event: dict[str, Any]) -> Iterator[RunEvent]:
    yield RunEvent(conversation=event["session_id"])
    if event.get("error"):  # The result repeats its text.
        if event["error"] in _CAUSES:
            yield RunEvent(outage=Outage(_CAUSES[event["error"]]))
        return
    yield RunEvent(turn="going")
    for block in event["message"]["content"]:
        if block["type"] == "tool_use":
            described = describe_call(block["name"], block["input"])
            yield RunEvent(f"> {described}", call=block.get("id"))
        elif block["type"] == "text":
            yield RunEvent(block["text"])


def _read_outputs(blocks: list[Any]) -> Iterator[RunEvent]:
    for block in blocks:
        if isinstance(block, dict) and block["type"] == "tool_result":
            yield RunEvent(call=block["tool_use_id"], output=str(block.get("content")))


def _read_result(event: dict[str, Any]) -> Iterator[RunEvent]:
    if event["is_error"]:
        message = event.get("result") or " ".join(event.get("errors") or ["failed"])
        yield RunEvent(error=message, outage=_outage_in(event, message))
    for call in event["permission_denials"]:
        yield RunEvent(denied=describe_call(call["tool_name"], call["tool_input"]))
    usage = Usage(tokens_in(event["modelUsage"]), event["total_cost_usd"])
    yield RunEvent(usage=usage, turn="over")


def tokens_in(by_model: dict[str, Any]) -> int:
    counts = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
    return sum(model[key] for model in by_model.values() for key in counts)


def _outage_in(result: dict[str, Any], message: str) -> Outage | None:
    if result.get("api_error") == "usage_limit_reached":
        return Outage("limit")
    if result.get("terminal_reason", "api_error") == "api_error":
        return provider_errors.from_error(message, result.get("api_error_status"))
    return None
