"""Claude Code."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from agenthome.git.gitconfig import literal_pattern
from agenthome.project.task import Usage
from agenthome.results.agents import Activity
from agenthome.sessions.runtimes import hooks
from agenthome.sessions.runtimes.definition import (
    Adapter,
    Launch,
    Observation,
    Output,
    Runtime,
    Start,
    Window,
    option,
)
from agenthome.sessions.runtimes.report_hook import describe_call
from agenthome.sessions.runtimes.screen import question_on

_REPORTED = (
    *("SessionStart", "UserPromptSubmit", "PostToolUse"),
    *("PermissionRequest", "Stop", "StopFailure"),
)
_ACTIVITIES: dict[str, Activity] = {"busy": "working", "waiting": "waiting", "idle": "idle"}


def _launch(start: Start) -> Launch:
    settings, plugin = start.folder / "claude-settings.json", start.home / ".agents"
    args = [
        *("--settings", str(settings), "--plugin-dir", str(plugin)),
        *("--append-system-prompt-file", str(start.home / "AGENTS.md")),
        *option("--resume", start.conversation),
        *(("--print", "--output-format", "stream-json", "--verbose") if start.headless else ()),
        *option("--", start.prompt),
    ]
    files = {
        settings: json.dumps(_settings(start), indent=1),
        plugin / ".claude-plugin/plugin.json": json.dumps({"name": "role"}),
    }
    # The alternate screen has no scrollback, so `team logs` would show only the last page.
    return Launch(args, {"CLAUDE_CODE_DISABLE_ALTERNATE_SCREEN": "1"}, files)


def _settings(start: Start) -> dict[str, Any]:
    """These add to the user's and the project's. No `defaultMode`, which would replace theirs."""
    script = hooks.script_in(start.home)
    registered = hooks.settings(script, "PreToolUse", "Write|Edit|NotebookEdit", _REPORTED)
    registered["PermissionRequest"].append({"matcher": "Bash", **hooks.entry(f"{script} check")})
    home = literal_pattern(str(start.home))
    return {
        "hooks": registered,
        # The role is in the system prompt. A CLAUDE.md above the worktree would repeat it, and
        # would stop Claude Code from falling back to the project's AGENTS.md.
        "claudeMdExcludes": [str(start.home / name) for name in ("CLAUDE.md", "AGENTS.md")],
        "permissions": {
            "additionalDirectories": [str(start.home)],
            "allow": [
                _rule("Edit", f"/{home}/**"),
                *(_rule("Bash", command) for command in start.allowed.commands),
            ],
            "ask": [_rule("Bash", command) for command in start.allowed.ask],
        },
    }


def _rule(tool: str, pattern: str) -> str:
    escaped = re.sub(r"([\\()])", r"\\\1", pattern)
    return f"{tool}({escaped})"


def _observe(window: Window) -> Observation | None:
    """Read the file behind `claude agents`. Unlike the hooks, it knows of Esc and of dialogs."""
    folder = Path(window.env.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude", "sessions")
    for file in (*window.private_state.glob("*.json"), *folder.glob("*.json")):
        with suppress(OSError, ValueError, KeyError, TypeError):
            session = json.loads(file.read_bytes())
            if _is_this_session(session, window):
                # A hook reports what a permission prompt is about.
                is_dialog = session.get("waitingFor", "permission prompt") != "permission prompt"
                detail = question_on(window.screen) if is_dialog else None
                return Observation(_ACTIVITIES[session["status"]], detail)
    return None


def _is_this_session(session: dict[str, Any], window: Window) -> bool:
    # A killed session leaves its file, and a resumed one has the same id.
    if session["startedAt"] / 1000 < window.started or session["kind"] != "interactive":
        return False
    if window.conversation:  # A person may be running another session in the same folder.
        return bool(session["sessionId"] == window.conversation)
    return bool(session["cwd"] == str(window.cwd))


def _read_output(event: dict[str, Any]) -> Iterator[Output]:
    if event["type"] == "assistant":
        yield Output(conversation=event["session_id"])
        for block in event["message"]["content"]:
            if block["type"] == "tool_use":
                yield Output(f"> {describe_call(block['name'], block['input'])}")
            elif block["type"] == "text":
                yield Output(block["text"])
    elif event["type"] == "result":
        counts = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
        tokens = sum(model[key] for model in event["modelUsage"].values() for key in counts)
        yield Output(usage=Usage(tokens, event["total_cost_usd"]))
        for call in event["permission_denials"]:
            yield Output(denied=describe_call(call["tool_name"], call["tool_input"]))
        if event["is_error"]:
            yield Output(error=event.get("result") or " ".join(event.get("errors", ["failed"])))


RUNTIME = Runtime(
    ("claude",),
    env=("ANTHROPIC_*", "CLAUDE_CONFIG_DIR", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_USE_*"),
    state=("~/.claude/", "~/.claude.json", "$CLAUDE_CONFIG_DIR/"),
    private_state=("~/.claude/sessions/", "$CLAUDE_CONFIG_DIR/sessions/"),
    adapter=Adapter(
        _launch, _read_output, "\u276f", _observe, usage_is_running_total=True, reports_cost=True
    ),
    starts_in_worktree=True,
)
