"""Codex."""

import json
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from agenthome.errors import InputError
from agenthome.project.config import load
from agenthome.project.store import identity
from agenthome.project.task import Usage
from agenthome.results.agents import Activity
from agenthome.sessions.runtimes import codex_hooks, transcript
from agenthome.sessions.runtimes.allowed import Allowed
from agenthome.sessions.runtimes.definition import (
    Adapter,
    Launch,
    Observation,
    Output,
    Runtime,
    Start,
    Window,
)

_SETTINGS = (
    # A login shell resets PATH, which would lose `agenthome` and the guard's `git`.
    "allow_login_shell=false",
    # With the home as its project root, Codex loads the instructions, skills, rules and settings
    # of both the home and the worktree.
    f'project_root_markers=["{identity.FOLDER}"]',
    # The title tells us what Codex is doing, even before the user has approved our hooks.
    'tui.terminal_title=["spinner","run-state","session-id"]',
)
_TITLE = re.compile(r"(Action Required|Ready|Working|Thinking|Waiting) \|.*?([0-9a-f-]{20,})")
_ACTIVITIES: dict[str, Activity] = {"Action Required": "waiting", "Ready": "idle"}
_PROMPT_ENTRY = r'[^{]*\{"type":"task_started"'


def _launch(start: Start) -> Launch:
    config = _read_config(_codex_home(start.env))
    registered = codex_hooks.launch(start, config)
    # Without --no-daemon, all agents' tools run in one daemon, with the first agent's environment.
    args = ["exec", "--json"] if start.headless else ["--no-daemon", "--no-alt-screen"]
    args += [word for setting in _SETTINGS for word in ("-c", setting)]
    args += [*_sandbox(start, config), *registered.args]
    args += ["resume", start.conversation] if start.conversation else []
    args += [start.prompt] if start.prompt else []
    rules = {start.home / ".codex/rules/agenthome.rules": _rules(start.allowed)}
    return Launch(args, files=rules | registered.files, notes=registered.notes)


def _codex_home(env: Mapping[str, str]) -> Path:
    return Path(env.get("CODEX_HOME") or Path.home() / ".codex")


def _read_config(folder: Path) -> dict[str, Any]:
    with suppress(InputError):  # There may be none. If it is invalid, Codex says why.
        return dict(load.read(folder / "config.toml"))
    return {}


def _sandbox(start: Start, user_config: dict[str, Any]) -> list[str]:
    """Git and the task's checks stay in Codex's sandbox, which gets the folders that they write."""
    config = _read_config(Path("/etc/codex")) | user_config | _read_config(start.cwd / ".codex")
    if config.get("sandbox_mode") == "danger-full-access":
        return []
    # The flag would override a permission profile, and with it the paths that the profile denies.
    mode = [] if "default_permissions" in config else ["--sandbox", "workspace-write"]
    folders = (start.home, *start.allowed.written_by_commands)
    return [*mode, *(word for folder in folders for word in ("--add-dir", str(folder)))]


def _rules(allowed: Allowed) -> str:
    """An allowed command runs outside Codex's sandbox. The strictest matching rule wins."""
    lines = []
    for decision, patterns in (("allow", allowed.granted), ("prompt", allowed.ask)):
        for pattern in patterns:
            with suppress(ValueError):
                words = shlex.split(pattern.removesuffix(" *"))
                if words and "*" not in "".join(words):  # A rule can only match the first words.
                    prefix = json.dumps(words, ensure_ascii=False)
                    lines.append(f'prefix_rule(pattern={prefix}, decision="{decision}")\n')
    return "".join(lines)


def _observe(window: Window) -> Observation | None:
    title = _TITLE.search(window.title)
    if title is None:
        return None
    activity = _ACTIVITIES.get(title[1], "working")
    choices = re.findall(r"(?m)^ *\u203a (.*)", window.screen)
    if choices and re.match(r"\d+\. ", choices[-1]) and "esc" in window.screen.rstrip()[-200:]:
        activity = "waiting"  # The title does not tell of a menu.
    # The title cuts the id short. The transcript, which the first prompt creates, has all of it.
    for path in _codex_home(window.env).glob(f"sessions/*/*/*/rollout-*-{title[2]}*"):
        conversation = title[2] + path.name.partition(title[2])[2].partition(".")[0]
        end = transcript.read_end(path) if activity == "idle" else ""
        error, last_prompt = _last_error(end), transcript.time_of_last(_PROMPT_ENTRY, end)
        return Observation(activity, error, conversation, last_prompt, failed=error is not None)
    return Observation(activity)


def _last_error(end_of_transcript: str) -> str | None:
    """Why the last turn failed, if it did. No hook tells that."""
    with suppress(ValueError, LookupError, TypeError):
        last = json.loads(end_of_transcript.rstrip().rpartition("\n")[2])["payload"]
        return f"its turn failed: {last['error']['message']}"
    return None


def _read_output(event: dict[str, Any]) -> Iterator[Output]:
    if event["type"] == "thread.started":
        yield Output(conversation=event["thread_id"])
    elif event["type"] == "item.completed":
        yield from _read_item(event["item"])
    elif event["type"] == "turn.completed":
        yield Output(usage=Usage(event["usage"]["input_tokens"] + event["usage"]["output_tokens"]))
    elif event["type"] == "turn.failed":
        yield Output(error=event["error"]["message"])


def _read_item(item: dict[str, Any]) -> Iterator[Output]:
    if item["type"] == "command_execution":
        call, was_denied = item["command"], item["exit_code"] is None
    elif item["type"] == "file_change":
        call = "edit " + ", ".join(change["path"] for change in item["changes"])
        was_denied = item["status"] != "completed"
    else:
        yield Output(item.get("text") or item.get("message") or "")
        return
    yield Output(denied=call) if was_denied else Output(f"> {call}")


RUNTIME = Runtime(
    ("codex",),
    env=("OPENAI_*", "CODEX_HOME", "CODEX_API_KEY"),
    state=("~/.codex/", "$CODEX_HOME/"),
    adapter=Adapter(_launch, _read_output, "\u203a", _observe, usage_is_running_total=True),
    starts_in_worktree=True,
)
