"""Telling what Claude Code is doing in its window."""

import json
from contextlib import suppress
from typing import Any

from agenthome.project.agent import Agent
from agenthome.results import Activity
from agenthome.sessions.runtimes import base
from agenthome.sessions.runtimes.base import Launch, Observation
from agenthome.sessions.runtimes.claude_code import user_files

_ACTIVITIES: dict[str, Activity] = {"busy": "working", "waiting": "waiting", "idle": "idle"}


def observe(agent: Agent, launch: Launch, title: str, screen: str) -> Observation | None:
    """Read the file behind `claude agents`. Unlike the hooks, it knows of Esc and of dialogs."""
    folder = user_files.folder(launch.command.env) / "sessions"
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
