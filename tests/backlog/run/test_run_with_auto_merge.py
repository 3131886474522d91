"""`run --auto-merge`, on a real Gitea whose main is protected."""

import math

import actions_runner
import pytest
from helpers import cli, commit, eventually, git
from runs import states

from agenthome.backlog.run import loop
from agenthome.project.store import submissions

pytestmark = pytest.mark.slow

WORKFLOW = """\
name: CI
on: pull_request
jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - run: |
          seq 3000
          wanted=$(git log -1 --format=%s | sha256sum | cut -c1-12)
          [ -e c ] && [ ! -e d ] || exit 0
          grep -q $wanted c || { echo "c lacks the word $wanted"; exit 1; }
  flaky:
    runs-on: ubuntu-latest
    steps: [run: exit 1]
"""


@pytest.fixture
def log(workers, monkeypatch):
    monkeypatch.setattr(loop, "_PULL_SECONDS_WITH_AUTO_MERGE", 1)
    monkeypatch.setattr(submissions, "_SECONDS_TO_UNBLOCK", 1)
    return workers()


def test_five_dependent_tasks_reach_main_and_one_is_fixed_from_the_log(
    workers, team, repo, request
):
    workers()
    project = request.getfixturevalue("project")
    project.add_workflow(WORKFLOW)
    project.require("CI / test *")
    team.add_task("*: work a", id="a")
    for before, name in zip("abcd", "bcde", strict=True):
        # Only CI's log has the word that c needs.
        word = """$(sed -n 's/^c lacks the word //p' "$brief")"""
        team.add_task(f"*: test -e {before} && work {name} {word}", id=name, after=[before])
    before_run = git(repo, "rev-parse", "main")
    with actions_runner.running(project):
        assert "Landed: a, b, c, d, e" in cli(repo, "run", "--auto-merge").stdout
    assert states(team) == {name: ("landed", 2 if name == "c" else 1) for name in "abcde"}
    assert [pull["merged"] for pull in project.pulls()] == [True] * 5
    assert git(repo, "rev-parse", "main") == project.branches()["main"] and team.agents() == []
    assert git(repo, "rev-list", "--first-parent", "--count", f"{before_run}..main") == "5"
    assert {team.task(name).pull_request.state for name in "abcde"} == {"merged"}


def test_a_run_pulls_once_more_before_it_gives_up_on_a_merge(log, team, request, monkeypatch):
    hub = request.getfixturevalue("hub")
    hub.required, hub.statuses = ["ci"], [{"context": "ci", "state": "success"}]
    team.add_task("*: work a", id="a")
    pull = loop.Loop._pull

    def is_blocked():
        return (known := team.task("a").pull_request) and known.blocked_by

    def merged_just_after(self, context):
        pull(self, context)
        if hub.pulls and hub.pulls[0]["state"] == "open" and is_blocked():
            hub.squash(1)
            self._next_pull = math.inf  # As when the rate limit calls for a long rest.

    monkeypatch.setattr(loop.Loop, "_pull", merged_just_after)
    monkeypatch.setattr(submissions, "_SECONDS_TO_UNBLOCK", 5)
    assert team.run(auto_merge=True).ok


def test_a_run_ends_when_a_person_is_needed_and_the_next_goes_on(log, team, request):
    project = request.getfixturevalue("project")
    project.require("ci", required_approvals=1)
    team.add_task("*: work a", id="a")
    team.add_task("*: work b", id="b", after=["a"])
    assert team.run(submit=True).finished == ("a",)

    summary = team.run(auto_merge=True, timeout=2)
    assert summary.left == ("a", "b") and "no report yet from ci" in summary.needs[0].what
    project.status(project.pull(1)["head"]["sha"], "success")
    assert "approvals" in team.run(auto_merge=True).needs[0].what
    project.api("POST", "pulls/1/reviews", {"event": "APPROVED"})
    eventually(lambda: project.pull(1)["merged"])
    team.run(submit=True)
    summary = team.run(auto_merge=True, timeout=1)
    assert states(team) == {"a": ("landed", 1), "b": ("submitted", 1)} and summary.left == ("b",)
    team.drop_task("b")
    assert project.api("DELETE", "pulls/2/merge", check=False).status_code == 404


@pytest.mark.parametrize("how", ["drop", "close", "retire", "cancel"])
def test_a_task_that_is_given_up_stays_unmerged(log, team, request, how):
    hub = request.getfixturevalue("hub")
    hub.required = ["ci"]
    team.add_task("*: work a", id="a")
    team.run(submit=True)
    team.run(auto_merge=True, timeout=1)
    assert "auto_merge" in hub.pulls[0]
    if how in ("drop", "close"):
        getattr(team, f"{how}_task")("a")
    else:
        getattr(team, how)("run-a-1")
    team.run(auto_merge=True)
    assert "auto_merge" not in hub.pulls[0]
    if how in ("drop", "retire"):  # Bringing its worker back is not enough, but asking again is.
        team.restore("run-a-1")
        team.pull()
        assert "auto_merge" not in hub.pulls[0]
        assert team.submit("run-a-1", auto_merge=True).pull_request.auto_merge


def test_a_run_does_not_turn_on_what_a_person_has_turned_off(log, team, request):
    hub = request.getfixturevalue("hub")
    hub.required = ["ci"]
    team.add_task("*: work a", id="a")
    team.run(submit=True)
    team.run(auto_merge=True, timeout=1)
    del hub.pulls[0]["auto_merge"]
    hub.comment("lee", "Why a?")
    team.run(auto_merge=True)
    assert states(team) == {"a": ("submitted", 2)} and "auto_merge" not in hub.pulls[0]


def test_a_conflict_after_the_forge_has_updated_the_branch_uses_no_attempt(
    log, team, request, tmp_path
):
    hub, other = request.getfixturevalue("hub"), tmp_path / "other"
    hub.required, hub.merge_state = ["ci"], "behind"
    team.add_task("*: resolve; work a", id="a")
    team.run(submit=True)
    git(tmp_path, "clone", "-q", hub.bare, other)
    commit(other, {"b": "b"})
    git(other, "push", "-q")
    hub.update_branch(hub.pulls[0]["head"])
    commit(other, {"a": "theirs\n"})
    git(other, "push", "-q")
    assert team.run(submit=True, attempts=1).ok
    assert "theirs" in git(hub.bare, "show", f"{hub.pulls[0]['head']['ref']}:a")
