"""How evidence becomes an activity, at times that a real runtime would take too long to reach."""

import time

import pytest

from agenthome.sessions.runtimes.base import Observation
from agenthome.sessions.supervisor.interactive import Tracker


@pytest.fixture
def clock(monkeypatch):
    now = [1.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    return now


def test_with_no_evidence_the_activity_is_unknown(clock):
    agent = Tracker(None, has_prompt=True)
    assert agent.update(None, "").activity == "starting"
    clock[0] += 60
    assert agent.update(None, "").activity == "unknown"
    assert agent.update(None, "Loading, 1%").activity == "unknown"


def test_a_screen_that_stands_still_before_any_sign_is_waiting(clock):
    agent, screen = (
        Tracker(None, has_prompt=True),
        "Welcome\n Do you want to log in? \n 1. Yes",
    )
    agent.update(None, screen)
    clock[0] += 7
    assert agent.update(None, screen).detail == "stuck at start-up, on: Do you want to log in?"


def test_the_runtimes_own_word_overrides_a_stale_hook(clock):
    agent = Tracker(None, has_prompt=False)
    agent.add_report(Observation("waiting", "approve Bash: ls"))
    assert agent.update(None, "").detail == "approve Bash: ls"
    status = agent.update(Observation("idle"), "")
    assert (status.activity, status.detail) == ("idle", None)


def test_a_runtime_that_is_still_loading_is_not_idle_yet(clock):
    agent = Tracker(None, has_prompt=True)
    for seconds, is_loading, expected in (
        (0, True, "starting"),
        (40, True, "starting"),
        (20, False, "starting"),  # Its first prompt is due from the end of loading.
        (10, False, "idle"),
    ):
        clock[0] += seconds
        assert agent.update(Observation("idle"), "", is_loading=is_loading).activity == expected


def test_a_screen_that_never_seems_loaded_is_idle_in_the_end(clock):
    agent = Tracker(None, has_prompt=False)
    assert agent.update(Observation("idle"), "", is_loading=True).activity == "starting"
    clock[0] += 61
    assert agent.update(Observation("idle"), "", is_loading=True).activity == "idle"


def test_only_a_prompt_since_the_start_counts_as_taken():
    before_start = time.time() - 1
    agent = Tracker("resumed", has_prompt=True)
    for last_prompt, taken in ((0, 0), (before_start, 0), *[(time.time() + 1, 1)] * 2):
        agent.update(Observation("idle", last_prompt=last_prompt), "")
        assert agent.prompts_taken == taken


def test_time_at_a_dialog_does_not_count_as_loading(clock):
    agent = Tracker(None, has_prompt=False)
    for _ in range(2):
        agent.update(Observation("waiting"), "")
        clock[0] += 40
    assert agent.update(Observation("idle"), "", is_loading=True).activity == "starting"


def test_the_first_prompt_is_still_due_after_a_long_dialog(clock):
    agent = Tracker(None, has_prompt=True)
    for _ in range(2):
        clock[0] += 40
        agent.update(Observation("waiting"), "")
    assert agent.update(Observation("idle"), "").activity == "starting"
