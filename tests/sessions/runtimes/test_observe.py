"""Reading a runtime in the states that last only on a busy machine."""

import re
from datetime import datetime
from pathlib import Path

import pytest
from helpers import write

from agenthome.project import locate
from agenthome.project.context import Context
from agenthome.sessions import launch
from agenthome.sessions.runtimes import gemini, registry
from agenthome.sessions.runtimes.base import LaunchMode

BANNER = " ▝▜▄     Gemini CLI v0.72.0\n\nTips for getting started:\n"
BOX = " Shift+Tab to accept edits\n >   Type your message\n workspace (/directory)\n"


@pytest.mark.parametrize(
    ("screen", "is_resuming"),
    [
        (BOX + "\n" * 17, True),
        (BANNER + BOX, True),
        (BANNER + "⠸ Resuming session...\n", True),
        (BANNER + " > An earlier prompt\n✦ All done.\n" + BOX + "\n" * 6, False),
        ("  the end of a long answer\n" * 20 + BOX + "\n", False),
    ],
    ids=["before the banner", "banner", "resuming", "short history", "long history"],
)
def test_gemini_is_resuming_until_its_history_shows(screen, is_resuming):
    assert bool(re.search(gemini.RUNTIME.adapter.resuming, screen)) is is_resuming


ID = "0604fd18-0000-4000-8000-000000000000"
PROMPTED, RESUMED = "2026-12-25T10:05:00.000Z", "2026-12-25T11:00:00.000Z"
TRANSCRIPTS = {
    "codex": (
        [f"{state} | {ID[:28]}" for state in ("Ready", "Action Required")],
        f".codex/sessions/2026/12/25/rollout-2026-12-25T10-05-00-{ID}.jsonl",
        '"type":"event_msg","payload":{"type":"task_started"}',
        '"type":"event_msg","payload":{"type":"token_count"}',
    ),
    "gemini": (
        ["◇  Ready", "✋  Action Required"],
        f".gemini/tmp/worktree/chats/session-2026-12-25T10-05-{ID[:8]}.jsonl",
        '"type":"user","content":[{"text":"Hello"}]',
        '"type":"user","content":[{"text":"<session_context>"}]',
    ),
}


@pytest.mark.parametrize("runtime", TRANSCRIPTS)
def test_a_transcript_tells_the_time_of_a_prompt_and_not_of_a_resume(team, repo, runtime):
    titles, path, prompt, other = TRANSCRIPTS[runtime]
    lines = f'{{"timestamp":"{PROMPTED}",{prompt}}}\n{{"timestamp":"{RESUMED}",{other}}}\n'
    write(Path.home(), {path: lines})
    team.add("ana", runtime="shell")
    agent = Context(locate.locate(repo)).agent("ana")
    prepared = launch.prepare(agent, LaunchMode()).replace(conversation=ID)
    for title in titles:
        seen = registry.built_in(runtime).adapter.observe(agent, prepared, title, "")
        assert seen.last_prompt == datetime.fromisoformat(PROMPTED).timestamp()
