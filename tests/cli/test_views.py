"""What is said depends on a result's fields, and never on the words in them."""

from dataclasses import replace

import pytest

from agenthome import Agent, ListedAttempt, Task
from agenthome.cli import agent_views, task_views

STOPPED = "stopped, not delivered"
TASK = Task("cart", "Add a cart", "queued", (), "run-cart-1", 1, None)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"activity_detail": "it said: nothing failed: it was denied nothing"}, None),
        ({"activity_detail": "why", "had_trouble": True}, "  ana: why"),
        ({"activity_detail": "why", "task": "failed"}, "  ana: why"),
        (
            {"activity_detail": "blocked: so it said", "task": STOPPED, "needs_person": True},
            "! ana is stopped, and has not delivered: blocked: so it said",
        ),
    ],
)
def test_what_the_list_explains(fields, expected):
    assert agent_views.explanation(Agent("ana", "ready", activity="stopped", **fields)) == expected


def test_a_resumed_agent_is_not_called_started():
    agent = Agent("ana", "ready", running=True, steps=("go on",))
    assert agent_views.started(agent) == "Started ana"
    assert agent_views.started(replace(agent, resumed=True)) == "Resumed ana"


def test_only_an_attempt_that_has_ended_can_be_restored():
    time = "2026-01-01T00:00:00+00:00"
    for ended in (None, time):
        attempt = ListedAttempt(1, "run-cart-1", "worker", "failed", time, ended)
        shown = "\n".join(task_views.details(replace(TASK, history=(attempt,))))
        assert ("team restore run-cart-1" in shown) == bool(ended)
