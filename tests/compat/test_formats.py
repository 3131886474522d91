"""What an earlier release stored opens whole."""

import json
import os

import pytest
from helpers import ROOT, assert_only, git, run

from agenthome import Profile, Team
from agenthome.agents.archive import catalog
from agenthome.agents.workspace import included_updates, kept_dependencies, setup_inputs
from agenthome.backlog.run.run import _Unfinished
from agenthome.hosts import lookup, mirror
from agenthome.hosts.far_side import sent_files
from agenthome.landing.remote.forge import token_host
from agenthome.project import locate
from agenthome.project.store import jsonfile, records, reviews, submissions, task_store
from agenthome.sessions import activity, conversation, messages, window
from agenthome.sessions.process import compose
from agenthome.sessions.supervisor import tracker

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


def test_all_that_is_stored_has_the_current_format_and_a_sample(team, repo, ana):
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
    assert formats == dict.fromkeys(formats, 1) | {"task.json": 3, f"{task.id.lower()}.json": 2}
    assert SAMPLES[-1].name == "format-2"


SMALL_FILES = {
    "activity-report": tracker.Report,
    "activity": activity.Status,
    "block": task_store.Signal,
    "changed-tests": reviews.ChangedTests,
    "compose": compose._Project,
    "conversation": conversation.Conversation,
    "homes-folder": locate._Repo,
    "host-mirror": mirror.Mirror,
    "hosted-archive": catalog.Archive,
    "hosted-record": records.Record,
    "hosts": lookup._TeamName,
    "sent-files": sent_files.Sent,
    "sent-profile": Profile,
    "included": included_updates._Copies,
    "kept-dependencies": kept_dependencies.Kept,
    "last-setup": setup_inputs._LastSetup,
    "message": messages.Message,
    "review-decision": reviews.Decision,
    "review-request": reviews.Request,
    "run": _Unfinished,
    "should-run": window.ShouldRun,
    "submission": submissions.Submission,
    "token-host": token_host._TokenHost,
}


@pytest.mark.parametrize("name", SMALL_FILES)
def test_a_sample_of_each_later_kind_of_file_opens_whole(name):
    sample = ROOT / f"tests/fixtures/files/{name}.json"
    loaded = jsonfile.with_format(jsonfile.load(sample, SMALL_FILES[name]))
    stored = json.loads(sample.read_text())
    # These two are now with the task.
    stored.get("workspace", {}).pop("task_state", None)
    if name == "submission":
        del stored["allow"]
    assert is_within(stored, json.loads(json.dumps(loaded)))


def is_within(part, whole):
    if not isinstance(part, dict):
        return part == whole
    return all(key in whole and is_within(value, whole[key]) for key, value in part.items())
