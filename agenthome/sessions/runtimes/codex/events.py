"""Reading the JSON that Codex prints in a headless run."""

import shlex
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from agenthome.project.task import Usage
from agenthome.sessions.runtimes import provider_errors
from agenthome.sessions.runtimes.base import RunEvent


def read_event(event: dict[str, Any]) -> Iterator[RunEvent]:
    if event["type"] == "thread.started":
        yield RunEvent(conversation=event["thread_id"])
    elif event["type"] == "item.completed":
        yield from _read_item(event["item"])
    elif event["type"] == "turn.completed":
        usage = event["usage"]
        yield RunEvent(usage=Usage(usage["input_tokens"] + usage["output_tokens"]), turn="over")
    elif event["type"] == "turn.failed":
        message = event["error"]["message"]  # Codex gives nothing but words.
        yield RunEvent(error=message, outage=provider_errors.from_error(message), turn="over")


def _read_item(item: dict[str, Any]) -> Iterator[RunEvent]:
    if item["type"] == "command_execution":
        call, was_denied = _without_shell(item["command"]), item["exit_code"] is None
    elif item["type"] == "file_change":
        call = "edit " + ", ".join(change["path"] for change in item["changes"])
        was_denied = item["status"] != "completed"
    else:
        yield RunEvent(item.get("text") or item.get("message") or "")
        return
    if was_denied:
        yield RunEvent(denied=call)
    else:
        yield RunEvent(f"> {call}", call=item.get("id"), output=item.get("aggregated_output"))


def _without_shell(command: str) -> str:
    """Codex shows each command as the argument of `bash -c`."""
    with suppress(ValueError):
        _, flag, script = shlex.split(command)
        if flag in ("-c", "-lc"):
            return script
    return command
