"""A task's state, and its storage by id."""

import json

import pytest

from agenthome import Task
from agenthome.state.task_store import Assignment, Signal, TaskState


@pytest.mark.parametrize(
    ("stored", "signal_time", "state", "needs_agent", "is_open"),
    [
        ("assigned", None, "assigned", True, True),
        ("assigned", "1", "delivered", False, True),
        ("failed", None, "assigned", True, True),
        ("failed", "1", "failed", True, True),
        ("failed", "2", "delivered", False, True),
        ("verified", "1", "verified", False, False),
        ("verified", "2", "delivered", False, True),
        ("landed", "2", "landed", False, False),
        ("cancelled", None, "cancelled", False, False),
    ],
)
def test_the_state_comes_from_the_verdict_and_the_signal(
    stored, signal_time, state, needs_agent, is_open
):
    task = Task("t", "goal", "0", {}, (), None, None, None, status=stored, judged_signal="1")
    found = Assignment(task, signal_time and Signal("t", signal_time, None, "")).state
    assert (found, found.needs_agent, found.is_unverified) == (
        TaskState(state),
        needs_agent,
        is_open,
    )


def test_each_task_is_kept_by_id_until_gc_removes_its_agent(team, repo, ana):
    def stored():
        tasks = map(json.loads, (f.read_text() for f in repo.glob(".git/agenthome/tasks/*.json")))
        return {task["id"]: (task["agent"], task["status"]) for task in tasks}

    first = team.assign("ana", "one")
    team.cancel("ana")
    second = team.assign("ana", "two")
    team.gc(older_than=0)
    assert stored() == {first.id: ("ana", "cancelled"), second.id: ("ana", "assigned")}
    team.retire("ana")
    team.gc(older_than=0)
    assert stored() == {}
