"""CI, review threads, forks and auto-merge on a real Gitea, with Gitea Actions."""

import actions_runner
import pytest
from gitea_server import PAGE
from helpers import brief, cli, deliver, eventually, git, listed, said

from agenthome.landing.remote import auto_merge

pytestmark = pytest.mark.slow

WORKFLOW = """\
name: CI
on: pull_request
jobs:
  style:
    runs-on: ubuntu-latest
    steps: [run: echo The style is fine]
  test:
    runs-on: ubuntu-latest
    steps:
      - run: seq 3000; ! grep -H wrong a
      - {if: always(), run: echo Tidying up}
"""


def pulled(team, until):
    """Pulls until the first pull request is as `until` wants it."""
    found = []
    eventually(lambda: found.append(team.pull().submitted[0]) or until(found[-1]), 90)
    return found[-1]


def is_sent_back(found):
    return found.outcome == "sent_back"


def has_landed(found):
    return found.outcome == "landed"


@pytest.mark.parametrize("who", ["owner", "collaborator", "reader of a public repo"])
def test_the_agent_gets_the_log_of_a_job(gitea, project, team, who):
    project.add_workflow(WORKFLOW)
    project.require("CI / *")
    ana = team.add("ana")
    if who == "owner":
        team.set_secret("ana", "GIT_TOKEN", gitea.tokens["boss"])
    elif who != "collaborator":
        gitea.api("PATCH", project.path, {"private": False})
    with actions_runner.running(project):
        for text in ("wrong at first", "wrong again"):
            deliver(team, "ana", {"a": text}, "Add a" if "first" in text else None)
            team.submit("ana")
            assert pulled(team, is_sent_back).detail.startswith("CI / test (pull_request) failed")
            assert f"a:{text}" in brief(ana) and f"{project.url[:-4]}/actions" in brief(ana)
    assert "Tidying" not in brief(ana) and "style is" not in brief(ana) and len(brief(ana)) < 13_000


def test_a_pull_request_from_a_fork_is_fixed_and_merged(project, team, repo):
    project.add_workflow(WORKFLOW)
    project.require("CI / *")
    git(repo, "remote", "add", "mine", project.fork())
    ana = team.add("ana")
    deliver(team, "ana", {"a": "wrong"}, "Add a")
    assert "remote.pushDefault" in cli(repo, "submit", "ana", status=4).stderr
    git(repo, "config", "remote.pushDefault", "mine")
    with actions_runner.running(project):
        assert "to mine/ana-add-a" in cli(repo, "submit", "ana").stdout
        pulled(team, is_sent_back)
        assert "a:wrong" in brief(ana)
        deliver(team, "ana", {"a": "right"})
        assert team.submit("ana", auto_merge=True).pull_request.number == 1
        found = pulled(team, lambda found: found.pull_request.blocked_by)
    assert "not allowed to merge" in found.pull_request.blocked_by
    assert list(project.branches()) == ["main"] and project.pull(1)["head"]["repo"]["fork"]
    project.merge(1, "squash")
    assert has_landed(team.pull().submitted[0]) and (repo / "a").read_text() == "right"
    reverted = team.revert("ana", submit=True)
    assert project.pull(reverted.pull_request.number)["head"]["repo"]["fork"]


def test_checks_are_judged_as_gitea_judges_them(project, team, ana):
    project.require("ci", "{unit,e2e} / *", r"build \[[^x]\]")
    made = deliver(team, "ana", {"a": "a"}, "Add a")
    assert len(team.submit("ana").pull_request.missing_checks) == 3
    project.status(made, "failure", context="nightly")
    for context, state in (("ci", "success"), ("e2e / a/b", "skipped"), ("build [1]", "warning")):
        assert team.pull().submitted[0].pull_request.checks == "pending"
        project.status(made, state, context=context)
    (found,) = team.pull().submitted
    assert (found.outcome, found.pull_request.checks) == ("open", "passed")
    assert found.pull_request.optional_failures == ("nightly",)
    project.merge(1)


def test_the_unresolved_threads_of_a_review_that_only_comments_go_back(project, team, ana):
    deliver(team, "ana", {"a": "line\n" * (PAGE + 1)}, "Add a")
    team.submit("ana")

    def comment(*lines, event="COMMENT", user="boss"):
        comments = [{"path": "a", "new_position": n, "body": f"{user} on {n}."} for n in lines]
        review = {"event": event, "comments": comments, "body": "Some notes"}
        made = project.api("POST", "pulls/1/reviews", review, user=user).json()
        return project.api("GET", f"pulls/1/reviews/{made['id']}/comments", user=user).json()

    project.resolve(comment(1)[0]["id"])
    comment(2, event="PENDING", user="dev")
    assert team.pull().submitted[0].outcome == "open"
    comment(*range(1, PAGE + 2))
    assert team.pull().submitted[0].detail == f"{PAGE + 1} unresolved threads, from boss"
    assert brief(ana).count("boss on 1.") == 1 and "dev on" not in brief(ana)


def test_gitea_merges_by_itself_once_its_rules_are_met(project, team, ana):
    project.require("ci", required_approvals=1)
    made = deliver(team, "ana", {"a": "a"}, "Add a")
    assert team.submit("ana", auto_merge=True).pull_request.auto_merge
    project.status(made, "success")
    assert "approvals" in pulled(team, lambda f: f.pull_request.blocked_by).pull_request.blocked_by
    project.api("POST", "pulls/1/reviews", {"event": "APPROVED"})
    eventually(lambda: project.pull(1)["merged"])
    assert has_landed(team.pull().submitted[0])


def test_a_branch_that_is_behind_is_updated_and_a_missed_merge_is_made(
    project, team, ana, tmp_path
):
    project.require("ci", block_on_outdated_branch=True)
    made = deliver(team, "ana", {"a": "a"}, "Add a")
    team.submit("ana", auto_merge=True)
    project.change_main(tmp_path / "other", {"b": "b"})
    eventually(lambda: project.pull(1)["mergeable"])
    project.status(made, "success")
    pulled(team, lambda _: project.pull(1)["head"]["sha"] != made)
    project.status(project.pull(1)["head"]["sha"], "skipped")  # Gitea does not act on this.
    pulled(team, has_landed)
    assert listed(team, "ana").task == "landed"


@pytest.mark.parametrize("who", ["a person on the forge", "task cancel", "a close"])
def test_a_merge_that_is_called_off_is_not_made(project, team, ana, who):
    made = deliver(team, "ana", {"a": "a"}, "Add a")
    team.submit("ana", auto_merge=True)
    if who == "task cancel":
        team.cancel("ana")
    elif who == "a close":
        project.api("PATCH", "pulls/1", {"state": "closed"})
        team.pull()
        project.api("PATCH", "pulls/1", {"state": "open"})
    else:
        project.api("DELETE", "pulls/1/merge")
    assert project.api("DELETE", "pulls/1/merge", check=False).status_code == 404
    project.status(made, "success")
    assert not any(found.pull_request.auto_merge for found in team.pull().submitted)
    assert not project.pull(1)["merged"]


def test_with_no_rule_gitea_is_not_asked_until_ci_has_passed(
    gitea, project, team, ana, events, monkeypatch
):
    project.require()
    gitea.api("PATCH", project.path, {"private": False})
    made = deliver(team, "ana", {"a": "a"}, "Add a")
    team.submit("ana", auto_merge=True)
    assert "once CI has passed" in said(events, "note")
    project.status(made, "pending")
    monkeypatch.setattr(auto_merge, "SECONDS_FOR_CI_TO_START", 0)
    assert team.pull().submitted[0].outcome == "open" and not project.pull(1)["merged"]

    project.api("DELETE", "collaborators/dev")  # For a moment, dev is a stranger.
    remark = {"event": "COMMENT", "comments": [{"path": "a", "new_position": 1, "body": "Hm"}]}
    project.api("POST", "pulls/1/reviews", remark, user="dev")
    assert team.pull().submitted[0].outcome == "open" and "wrote: dev" in said(events, "warning")
    team.set_secret("ana", "GIT_TOKEN", gitea.tokens["boss"])
    project.status(made, "success")
    pulled(team, has_landed)
