"""What an earlier release stored opens whole."""

import importlib
import json
import os
from fnmatch import fnmatch
from pathlib import Path

import pytest
from helpers import ROOT, assert_only, git, run

from agenthome import AgenthomeError, Team
from agenthome.project.store.stored import Stored

SAMPLES = sorted(ROOT.glob("tests/fixtures/format-*"))


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)
def test_a_stored_team_opens_whole(tmp_path, sample):
    run(tmp_path, "tar", "--no-same-owner", "-xzf", sample / "project.tar.gz")
    repo = tmp_path / "project"
    team = Team.open(repo)
    team.doctor(fix=True)  # It was made at another path.
    listed = [(agent.name, agent.state, agent.task) for agent in team.agents()]
    assert listed == [("ana", "ready", "delivered"), ("cora", "incomplete", None)]
    assert team.command("ana", ["true"]).env["TOKEN"] == "sample-secret"
    logged = [event.kind for event in team.events("ana") if event.kind != "repaired"]
    assert logged == (
        [] if sample.name == "format-1" else ["added", "secret_set", "assigned", "delivered"]
    )
    assert [task.state for task in team.tasks() if task.agent == "ana"] == ["delivered"]
    assert team.land("ana").paths == ("new.py",)
    team.retire("cora")
    old = team.restore("old")
    versions = [git(old.worktree, "show", name) for name in ("HEAD:app.py", ":app.py")]
    assert [*versions, (old.worktree / "app.py").read_text()] == ["two", "staged", "edited\n"]
    assert os.access(old.worktree / "loose", os.X_OK) and (old.worktree / ".env").exists()
    assert (old.home / "reports/a.md").read_text() == "notes\n"
    assert team.clear_spares() == 1
    assert_only(repo, "ana", "old")


def test_all_that_is_stored_has_the_current_format(team, repo, ana):
    team.fill_spares(1)
    task = team.assign("ana", "x")
    Team.open(ana.home).done()
    team.verify("ana")
    team.retire("ana")
    team.restore("ana")
    files = [*repo.glob(".git/agenthome/**/*.json"), ana.home / ".agenthome/identity.json"]
    stored = [file for file in files if "trash" not in file.parts]
    assert len(stored) >= 8
    formats = {file.name: json.loads(file.read_text())["format"] for file in stored}
    later = {"task.json": 3, f"{task.id.lower()}.json": 2, "ana.json": 2, "archive.json": 2}
    assert formats == dict.fromkeys(formats, 1) | later
    assert (repo / ".git/agenthome/format").read_text() == "3\n"


SMALL_FILES = sorted(ROOT.glob("tests/fixtures/files/*.json"))
# The name of the file that a sample was, where that is not the sample's own.
STORED_AS = {
    "activity-report": "activity-1.json",
    "approval": "TEAM.json",
    "checkpoint": "1.json",
    "homes-folder": "TEAM.json",
    "host-mirror": "host.json",
    "hosted-archive": "archive.json",
    "hosted-record": "ana.json",
    "land": "ID.json",
    "message": "ID.json",
    "revert": "ID.json",
    "review-decision": "review-AUTHOR-1.json",
    "sent-profile": "profile.json",
    "submission": "ID.json",
}


@pytest.fixture(scope="module")
def kinds():
    """Every `Stored` that the package defines."""
    sources = [path for path in ROOT.glob("agenthome/**/*.py") if "Stored" in path.read_text()]
    names = (".".join(path.relative_to(ROOT).with_suffix("").parts) for path in sources)
    values = (value for name in names for value in vars(importlib.import_module(name)).values())
    return {value for value in values if isinstance(value, Stored)}


@pytest.mark.parametrize("sample", SMALL_FILES, ids=lambda path: path.stem)
def test_a_sample_of_each_later_kind_of_file_opens_whole(kinds, sample):
    expected = json.loads(sample.read_text())
    # These two are kept with the task.
    expected.get("workspace", {}).pop("task_state", None)
    if sample.stem == "submission":
        del expected["allow"]
    name = STORED_AS.get(sample.stem, sample.name)
    # A name such as `{}.json` fits several kinds. Only the right one gives back every key.
    fitting = [kind for kind in kinds if fnmatch(name, kind.path(Path(), "*").name)]
    assert any(is_within(expected, written_again(kind, sample)) for kind in fitting)


def written_again(kind, sample):
    try:
        return json.loads(json.dumps(kind.encode(kind.decode(sample.read_bytes(), sample))))
    except AgenthomeError:
        return {}


def is_within(part, whole):
    if not isinstance(part, dict):
        return part == whole
    return all(key in whole and is_within(value, whole[key]) for key, value in part.items())
