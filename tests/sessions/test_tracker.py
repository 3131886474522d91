"""How evidence becomes an activity, at times that a real runtime would take too long to reach."""

import pytest

from agenthome.runtimes.definition import Observation
from agenthome.sessions.supervisor import tracker


@pytest.fixture
def clock(monkeypatch):
    now = [1.0]
    monkeypatch.setattr(tracker.time, "monotonic", lambda: now[0])
    return now


def test_with_no_evidence_the_activity_is_unknown(clock):
    agent = tracker.Tracker(None, has_prompt=True)
    assert agent.update(None, "").activity == "starting"
    clock[0] += 60
    assert agent.update(None, "").activity == "unknown"
    assert agent.update(None, "Loading, 1%").activity == "unknown"


def test_a_screen_that_stands_still_before_any_sign_is_waiting(clock):
    agent, screen = (
        tracker.Tracker(None, has_prompt=True),
        "Welcome\n Do you want to log in? \n 1. Yes",
    )
    agent.update(None, screen)
    clock[0] += 7
    assert agent.update(None, screen).detail == "stuck at start-up, on: Do you want to log in?"


def test_the_runtimes_own_word_overrides_a_stale_hook(clock):
    agent = tracker.Tracker(None, has_prompt=False)
    agent.add_report(tracker.Report("waiting", "approve Bash: ls", "id", False, False))
    assert agent.update(None, "").detail == "approve Bash: ls"
    status = agent.update(Observation("idle"), "")
    assert (status.activity, status.detail) == ("idle", None)
