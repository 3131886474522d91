"""Claude Code. As a program, this is its `PermissionRequest` hook."""

import json
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from agenthome.git.gitconfig import literal_pattern
from agenthome.project import locate
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.task import Usage
from agenthome.results import Activity
from agenthome.sessions.runtimes import allowed, base, hooks
from agenthome.sessions.runtimes.base import Adapter, Launch, Observation, RunEvent, Runtime, option
from agenthome.sessions.runtimes.report_hook import describe_call
from agenthome.util import files

_REPORTED = "SessionStart UserPromptSubmit PostToolUse PermissionRequest Stop StopFailure"
_ACTIVITIES: dict[str, Activity] = {"busy": "working", "waiting": "waiting", "idle": "idle"}
_APPROVAL = {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}


def _configure(agent: Agent, launch: Launch) -> Launch:
    plugin = agent.home / ".agents"
    files.write(plugin / ".claude-plugin/plugin.json", json.dumps({"name": "role"}))
    settings = json.dumps(_settings(agent), indent=1)
    args = ["--settings", str(base.write_config(agent, "claude-settings.json", settings))]
    args += ["--plugin-dir", str(plugin)]
    args += ["--append-system-prompt-file", str(agent.home / "AGENTS.md")]
    args += option("--resume", launch.conversation)
    if launch.mode.headless:
        args += ["--print", "--output-format", "stream-json", "--verbose"]
    args += option("--", launch.prompt)
    # The alternate screen has no scrollback, so `team logs` would show only the last page.
    return launch.adding(args, {"CLAUDE_CODE_DISABLE_ALTERNATE_SCREEN": "1"})


def _settings(agent: Agent) -> dict[str, Any]:
    """These add to the user's and the project's. No `defaultMode`, which would replace theirs."""
    script = shlex.quote(str(agent.home / hooks.SCRIPT))
    registered = hooks.settings(script, "PreToolUse", "Write|Edit|NotebookEdit", _REPORTED.split())
    registered["PermissionRequest"].append({"matcher": "Bash", **hooks.entry(f"{script} check")})
    edits = _rule("Edit", f"/{literal_pattern(str(agent.home))}/**")
    commands = [_rule("Bash", command) for command in allowed.for_agent(agent).commands]
    return {
        "hooks": registered,
        # The role is in the system prompt. A CLAUDE.md above the worktree would repeat it, and
        # would stop Claude Code from falling back to the project's AGENTS.md.
        "claudeMdExcludes": [str(agent.home / name) for name in ("CLAUDE.md", "AGENTS.md")],
        "permissions": {
            "additionalDirectories": [str(agent.home)],
            "allow": [edits, *commands],
            "ask": [_rule("Bash", command) for command in allowed.ASK],
        },
    }


def _rule(tool: str, pattern: str) -> str:
    escaped = re.sub(r"([\\()])", r"\\\1", pattern)
    return f"{tool}({escaped})"


def _approve_check(home: Path) -> None:
    """Approve a command that is one of the task's checks.

    Allow rules are fixed at launch, so they miss a task that is assigned later. This hook does not
    run for a command that a deny rule covers.
    """
    command = json.load(sys.stdin)["tool_input"]["command"].strip()
    agent = next(agent for agent in Context(locate.locate(home)).agents() if agent.home == home)
    if command in map(str.strip, allowed.open_checks(agent)):
        print(json.dumps({"hookSpecificOutput": _APPROVAL}))


def _observe(agent: Agent, launch: Launch, title: str, screen: str) -> Observation | None:
    """Read the file behind `claude agents`. Unlike the hooks, it knows of Esc and of dialogs."""
    folder = Path(
        launch.command.env.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude", "sessions"
    )
    for file in (*base.private_state(agent).glob("*.json"), *folder.glob("*.json")):
        with suppress(OSError, ValueError, KeyError, TypeError):
            session = json.loads(file.read_bytes())
            if _is_this_session(session, launch):
                # A hook reports what a permission prompt is about.
                is_dialog = session.get("waitingFor", "permission prompt") != "permission prompt"
                detail = base.question_on(screen) if is_dialog else None
                return Observation(_ACTIVITIES[session["status"]], detail)
    return None


def _is_this_session(session: dict[str, Any], launch: Launch) -> bool:
    # A killed session leaves its file, and a resumed one has the same id.
    if session["startedAt"] / 1000 < launch.time or session["kind"] != "interactive":
        return False
    if launch.conversation:  # A person may be running another session in the same folder.
        return bool(session["sessionId"] == launch.conversation)
    return bool(session["cwd"] == str(launch.command.cwd))


def _read_event(event: dict[str, Any]) -> Iterator[RunEvent]:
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


RUNTIME = Runtime(
    ("claude",),
    env=("ANTHROPIC_*", "CLAUDE_CONFIG_DIR", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_USE_*"),
    state=("~/.claude/", "~/.claude.json", "$CLAUDE_CONFIG_DIR/"),
    private_state=("~/.claude/sessions/", "$CLAUDE_CONFIG_DIR/sessions/"),
    adapter=Adapter(
        _configure, _read_event, "\u276f", _observe, usage_is_running_total=True, reports_cost=True
    ),
)

if __name__ == "__main__":
    _approve_check(Path(sys.argv[1]))
