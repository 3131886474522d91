"""`run --auto-merge`, on a real Gitea whose main is protected."""

import actions_runner
import pytest
from helpers import cli, git
from runs import states

from agenthome.backlog.run import loop
from agenthome.landing.remote import auto_merge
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
    advance = auto_merge.advance

    def merged_just_after(*args):
        submission = advance(*args)
        if submission.auto_merge.blocked_by:
            hub.squash(1)
        return submission

    monkeypatch.setattr(auto_merge, "advance", merged_just_after)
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
    project.require()
    project.api("POST", "pulls/1/reviews", {"event": "APPROVED"})
    summary = team.run(auto_merge=True, timeout=10)
    assert states(team) == {"a": ("landed", 1), "b": ("submitted", 1)} and summary.left == ("b",)
    team.drop_task("b")
    assert project.api("DELETE", "pulls/2/merge", check=False).status_code == 404
