"""Telling what Codex is doing in its window."""

import json
import re
from contextlib import suppress

from agenthome.project.agent import Agent
from agenthome.results import Activity
from agenthome.sessions.runtimes import base
from agenthome.sessions.runtimes.base import Launch, Observation
from agenthome.sessions.runtimes.codex import user_files

_TITLE = re.compile(r"(Action Required|Ready|Working|Thinking|Waiting) \|.*?([0-9a-f-]{20,})")
_ACTIVITIES: dict[str, Activity] = {"Action Required": "waiting", "Ready": "idle"}
_PROMPT_ENTRY = r'[^{]*\{"type":"task_started"'


def observe(agent: Agent, launch: Launch, title: str, screen: str) -> Observation | None:
    found = _TITLE.search(title)
    if found is None:
        return None
    activity, short_id = _ACTIVITIES.get(found[1], "working"), found[2]
    choices = re.findall(r"(?m)^ *\u203a (.*)", screen)
    if choices and re.match(r"\d+\. ", choices[-1]) and "esc" in screen.rstrip()[-200:]:
        activity = "waiting"  # The title does not tell of a menu.
    # The title cuts the id short. The transcript, which the first prompt creates, has all of it.
    for path in user_files.folder(launch.command.env).glob(f"sessions/*/*/*/rollout-*-{short_id}*"):
        conversation = short_id + path.name.partition(short_id)[2].partition(".")[0]
        end = "" if activity == "working" else base.end_of_transcript(path)
        detail, failed = _how_turn_ended(end) if activity == "idle" else (None, False)
        last_prompt = base.time_of_last(_PROMPT_ENTRY, end)
        return Observation(activity, detail, conversation, failed, last_prompt=last_prompt)
    return Observation(activity)


def _how_turn_ended(end_of_transcript: str) -> tuple[str | None, bool]:
    """Its error or its last words, and whether it failed. The hooks may not be approved."""
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        last = json.loads(end_of_transcript.rstrip().rpartition("\n")[2])["payload"]
        if last.get("error"):
            return f"its turn failed: {last['error']['message']}", True
        if words := last["last_agent_message"]:
            return f"it said: {words[-4000:]}", False
    return None, False
