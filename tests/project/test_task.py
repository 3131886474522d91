"""A task's state, and its storage by id."""

import os

import pytest
from helpers import raises

from agenthome.project import locate
from agenthome.project.context import Context
from agenthome.project.store import task_store
from agenthome.project.task import (
    Attempt,
    Baseline,
    End,
    Facts,
    Signal,
    Task,
    TaskSpec,
    Verdict,
    Wait,
    state,
)

FIRST, SECOND = (Signal("key", time, None, "") for time in "12")
PASSED = Verdict(FIRST, "evidence", None)
FAILED = PASSED.replace(failure="why")
GIVEN_UP = End("failed", "3")


def attempt(agent="ana", **fields):
    return Attempt(1, agent, "0", baseline=Baseline("key", "0", {}, None), **fields)


@pytest.mark.parametrize(
    ("fields", "facts", "expected"),
    [
        ({}, Facts(), "assigned"),
        ({}, Facts(has_exited=True), "stopped, not delivered"),
        ({"waits_for": Wait.ANSWER}, Facts(has_exited=True), "queued"),
        ({}, Facts(FIRST, has_exited=True), "delivered"),
        ({}, Facts(FIRST, SECOND), "blocked"),
        ({"verdicts": (FAILED.replace(signal=None),)}, Facts(), "assigned"),
        ({"verdicts": (PASSED, FAILED)}, Facts(FIRST), "failed"),
        ({"verdicts": (FAILED,)}, Facts(SECOND), "delivered"),
        ({"verdicts": (PASSED,)}, Facts(), "verified"),
        ({"verdicts": (PASSED,)}, Facts(FIRST, is_stale=True), "stale"),
        ({"verdicts": (PASSED.replace(is_submitted=True),)}, Facts(FIRST), "submitted"),
        ({"verdicts": (PASSED, FAILED)}, Facts(SECOND, is_on_main=True), "landed"),
        ({"end": End("landed", "3")}, Facts(SECOND), "landed"),
        ({"end": End("cancelled", "3")}, Facts(SECOND), "cancelled"),
    ],
)
def test_the_state_follows_from_the_attempt_and_its_agent(fields, facts, expected):
    task = Task("t", TaskSpec("goal"), (attempt(**fields),))
    assert state(task, {"ana": facts})[0] == expected


def test_a_race_has_the_state_of_the_worker_that_has_got_furthest():
    racers = (attempt("a", end=GIVEN_UP), attempt("b"), attempt("c"), attempt("r", reviews="c"))
    facts = {"a": Facts(), "b": Facts(block=FIRST), "c": Facts(), "r": Facts(FIRST)}
    assert state(Task("t", TaskSpec("goal"), racers, 1), facts) == ("assigned", racers[2])


def test_a_worker_that_is_restored_has_its_task_again():
    task = Task("t", TaskSpec("goal"), (attempt(end=GIVEN_UP, retired=True),), 1, "abandoned")
    assert state(task, {"ana": Facts(FIRST)})[0] == "abandoned"
    assert state(task, {"ana": Facts(FIRST, is_live=True)})[0] == "delivered"


def test_a_cancel_that_comes_after_a_land_changes_nothing():
    task = Task("t", TaskSpec("goal"), (attempt(end=End("landed", "3")),))
    assert task.with_end("ana", End("cancelled", "4")) == task


@pytest.mark.parametrize("text", ["{", '{"format": 2, "id": "a", "spec": {"goal": "x"}}'])
def test_a_damaged_task_is_reported_at_each_read_until_it_is_repaired(team, repo, text):
    team.add_task("x", id="a")
    file = repo / ".git/agenthome/tasks/a.json"
    whole, reader = file.read_text(), task_store.TaskReader(Context(locate.locate(repo)))
    file.write_text(text)
    os.utime(file.parent, (1, 1))
    for _ in range(2):
        with raises(2, "damaged_record", "a.json"):
            reader.tasks()
    file.write_text(whole)
    assert [task.id for task in reader.tasks()] == ["a"]


def test_each_task_is_kept_by_id_until_gc_removes_its_agent(team, repo, ana):
    first = team.assign("ana", "one")
    team.cancel("ana")
    second = team.assign("ana", "two")
    team.add_task("Later", id="later")
    team.gc(older_than=0)
    listed = {task.id: task.state for task in team.tasks()}
    assert listed == {"later": "queued", first.id: "cancelled", second.id: "assigned"}
    team.retire("ana")
    team.gc(older_than=0)
    assert [task.id for task in team.tasks()] == ["later"]
