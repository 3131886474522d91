"""Resuming the runtimes that lose a prompt while they load."""

import re

import pytest
from helpers import script

from agenthome.project import locate
from agenthome.project.context import Context
from agenthome.sessions import conversation, launch, messages
from agenthome.sessions.runtimes import gemini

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
    """Only on a busy machine do the first three screens last."""
    assert bool(re.search(gemini.RUNTIME.adapter.resuming, screen)) is is_resuming


@pytest.mark.parametrize("runtime", ["gemini", "opencode"])
def test_a_resume_queues_one_reminder_ahead_of_messages(team, repo, runtime, tmp_path, monkeypatch):
    script(tmp_path / "bin" / runtime, "")  # It must be found, but is not started.
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    team.add("ana", runtime=runtime)
    team.assign("ana", "Add it")
    team.send("ana", "Do not go on")
    context = Context(locate.locate(repo))
    agent = context.agent("ana")
    conversation.remember(agent, "earlier")
    for _ in range(2):
        assert not launch.prepare(agent, launch.Mode(resume=True)).has_prompt
    reminder, message = messages.queued(agent)
    assert reminder.text.startswith("You were restarted") and message.text == "Do not go on"
