"""The tasks of format 2, in every state, are converted whole and can be finished."""

import json
import os
import shutil

import pytest
from helpers import cli_json, git, listed, need, raises, unpack_sample

from agenthome import Team
from agenthome.project.store import migrate

KEPT = ("id", "goal", "state", "after", "agent", "attempts", "outputs", "checks", "in_backlog")


@pytest.fixture
def stored(tmp_path):
    return unpack_sample("format-2/tasks.tar.gz", tmp_path)


def assert_as_the_release_listed(repo):
    before = json.loads((repo.parent / "tasks.json").read_text())["tasks"]
    after = cli_json(repo, "task", "list")["tasks"]
    assert len(before) == 12
    for old, new in zip(before, after, strict=True):
        assert [new[key] for key in (*KEPT, "reason")] == [old[key] for key in (*KEPT, "reason")]
        for key in ("agent", "number", "started", "log", *["ended"] * old["in_backlog"]):
            assert [a[key] for a in new["history"]] == [a[key] for a in old["history"]]


def test_each_task_is_listed_as_it_was(stored):
    assert_as_the_release_listed(stored)
    team = Team.open(stored)
    assert [listed(team, name).task for name in ("ana", "bob", "cy")] == [
        "verified",
        "failed",
        None,
    ]
    assert [task.allow for task in team.tasks() if task.agent == "ana"] == [("one",)]
    assert (team.task("notes").reports / "reports/a.md").read_text() == "a\n"


def test_an_unnamed_task_keeps_its_id(stored):
    team = Team.open(stored)
    team.trust()
    added = team.add_task("do: work unnamed", after=["cart"], allow=["unnamed"])
    assert added.id == "do-work-unnamed-8d061fcc" and len(team.tasks()) == 12


def test_a_damaged_task_is_reported_and_the_others_are_converted(stored):
    (stored / ".git/agenthome/backlog/hard.json").write_text('{"format": 1, "id": "hard"}')
    team = Team.open(stored)
    with raises(2, "damaged_record", "tasks/hard.json"):
        team.tasks()
    assert team.task("sent").state == "submitted"


def test_work_does_not_land_past_a_damaged_task(stored):
    tasks = (stored / ".git/agenthome/tasks").glob("*.json")
    for path in [path for path in tasks if json.loads(path.read_text())["agent"] == "bob"]:
        path.write_text("{")
    team = Team.open(stored)
    team.trust()
    with raises(2, "damaged_record"):
        team.land("bob")


def test_a_task_that_a_killed_run_assigned_twice_is_listed_once(stored):
    store = stored / ".git/agenthome"
    attempt = json.loads((store / "backlog/sent.json").read_text())["attempts"][0]
    task = json.loads((store / f"tasks/{attempt['task']}.json").read_text())
    (store / "tasks/T-lost.json").write_text(
        json.dumps(task | {"id": "T-lost", "assigned": attempt["started"]})
    )
    assert_as_the_release_listed(stored)


def test_a_conversion_that_is_interrupted_at_any_write_is_finished(stored, monkeypatch):
    store, write = stored / ".git/agenthome", migrate.files.write
    original = shutil.copytree(store, stored.parent / "original", symlinks=True)
    for allowed in range(0, 100, 3):
        writes = iter(range(allowed))

        def write_or_stop(*args, writes=writes):
            if next(writes, None) is None:
                raise KeyboardInterrupt
            write(*args)

        with monkeypatch.context() as patch:
            patch.setattr(migrate.files, "write", write_or_stop)
            try:
                Team.open(stored).path("ana")
                break
            except KeyboardInterrupt:
                pass
        assert_as_the_release_listed(stored)
        shutil.rmtree(store)
        shutil.copytree(original, store, symlinks=True)
    assert allowed > 20


@pytest.mark.slow
def test_all_of_its_work_can_be_finished_also_on_a_host(stored):
    need("tmux")
    team = Team.open(stored)
    team.trust()
    git(stored, "merge", "-q", "--no-edit", "run-sent-1")
    git(stored, "push", "-q", "origin", "main")
    assert [(item.task, item.outcome) for item in team.pull().submitted] == [("sent", "landed")]
    assert team.land_many(["ana", "remote"]).failed == ()
    team.send("run-asks-1", "This one")
    team.drop_task("far")
    assert team.run().left == ("hard",)
    assert {"sent", "cart", "asks", "unnamed", "one", "four"} < set(os.listdir(stored))
    states = sorted(task.state for task in team.tasks())
    assert states == [
        "abandoned",
        "cancelled",
        *["dropped"] * 2,
        "failed",
        *["landed"] * 6,
        "verified",
    ]
    team.retire("remote")
    assert team.restore("run-hard-2").name == team.task("hard").agent
    assert "team up run-hard-2" in team.task("hard").reason
