"""The hook through which a runtime reports its activity. It leaves a file in the agent's inbox.

It runs after every tool call, so it imports little.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

from agenthome.util import files

FILE = "activity-{}.json"

_ACTIVITY_AFTER = {
    **dict.fromkeys(("UserPromptSubmit", "PostToolUse", "BeforeAgent", "AfterTool"), "working"),
    **dict.fromkeys(("PermissionRequest", "Notification"), "waiting"),
    **dict.fromkeys(("SessionStart", "Stop", "StopFailure", "Interrupt", "AfterAgent"), "idle"),
}


def describe_call(tool: object, arguments: object) -> str:
    """A tool call in one phrase, such as `Bash: pytest -q`."""
    given = arguments if isinstance(arguments, dict) else {}
    keys = ("command", "file_path", "filePath", "path", "url", "pattern")
    subject = next((given[key] for key in keys if given.get(key)), None)
    return f"{tool}: {subject}" if subject else str(tool)


def _detail(event: str, call: dict[str, Any]) -> str:
    if event == "PermissionRequest":
        return f"approve {describe_call(call.get('tool_name'), call.get('tool_input'))}"
    if event == "Notification":
        details = call.get("details", {})
        return f"approve {describe_call(details.get('type', 'a tool'), details)}"
    last_words = call.get("last_assistant_message") or call.get("prompt_response") or ""
    if event == "StopFailure":
        return f"its turn failed: {last_words or call.get('error')}"
    return f"it said: {last_words[-3900:]}" if last_words else ""


def main(inbox: Path) -> None:
    call = json.load(sys.stdin)
    event = call["hook_event_name"]
    if call.get("source") == "compact":  # This `SessionStart` comes in the middle of a turn.
        return
    report = {  # An `Observation`.
        "format": 1,
        "activity": _ACTIVITY_AFTER[event],
        "detail": _detail(event, call)[:4000],
        "conversation": call.get("session_id"),
        "took_prompt": event in ("UserPromptSubmit", "BeforeAgent"),
        "failed": event == "StopFailure",
    }
    files.write(inbox / FILE.format(time.time_ns()), json.dumps(report), 0o600)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
