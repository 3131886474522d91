"""Gemini CLI's screens while it resumes. Only on a busy machine do the first three last."""

import re

import pytest

from agenthome.runtimes import gemini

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
