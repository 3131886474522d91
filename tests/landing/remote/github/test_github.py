"""The GitHub client, against a stand-in that holds it to GitHub's OpenAPI description."""

import time

import git_server
import github_description
import jsonschema
import pytest
from helpers import brief, configure, deliver, git, listed, raises, said, signal

pytestmark = pytest.mark.slow

BOTH_EDITIONS = pytest.mark.parametrize("hub", github_description.EDITIONS, indirect=True)


def review(number, login, state, body=""):
    return {"id": number, "user": {"login": login}, "state": state, "body": body}


@BOTH_EDITIONS
def test_a_pull_requests_whole_life(hub, team, repo, ana, delivered):
    for _ in range(3):
        hub.open_pull("kim:cart", "main")  # A fork's branch of the same name.
    opened = team.submit("ana", draft=True, branch="cart").pull_request
    assert (opened.number, opened.draft, hub.pulls[3]["title"]) == (4, True, "Add a")

    hub.statuses += [
        {"context": f"s{n}", "state": "error" if n == 2 else "success"} for n in range(3)
    ]
    hub.runs += [
        {"name": str(end), "conclusion": end} for end in ("success", "skipped", None, "cancelled")
    ]
    hub.runs += [{"name": "tests", "conclusion": "failure", "output": {"summary": "2 failed"}}]
    hub.reviews += [
        review(1, "kim", "CHANGES_REQUESTED", "Withdrawn"),
        review(2, "kim", "APPROVED"),
    ]
    hub.reviews += [
        review(3, "lee", "CHANGES_REQUESTED", "Rename it"),
        review(4, "lee", "COMMENTED"),
    ]
    hub.comments += [{"id": n, "path": "a", "line": n, "body": f"Note {n}"} for n in (1, 2, 3)]
    hub.comments = [comment | {"user": {"login": "lee"}} for comment in hub.comments]
    short = delivered[:10]
    assert (
        team.pull().submitted[0].detail
        == f"s2 failed on {short}, tests failed on {short}, lee asked for changes, "
        "3 unresolved threads, from lee"
    )
    assert all(text in brief(ana) for text in ("2 failed", "Rename it", "a:3: Note 3"))
    assert "Withdrawn" not in brief(ana)

    del hub.statuses[-1], hub.runs[-1]
    fix = deliver(team, "ana", {"a": "b"})
    assert team.submit("ana").pull_request.checks == "pending" and fix in hub.pulls[3]["body"]
    squashed = hub.squash(4)
    assert team.pull().after == squashed and listed(team, "ana").task == "landed"

    checks = team.access("ana", open_pr=True).checks
    assert "belongs to dev" in checks[0].detail and checks[-1].result == "ok"
    assert hub.pulls[4]["state"] == "closed" and "access" not in git(hub.bare, "branch")


def test_the_description_catches_a_wrong_request_or_reply():
    spec, path = github_description.description("api.github.com"), "/repos/acme/shop/pulls"
    for query, body in (({}, {"head": "a"}), ({}, {"head": "a", "base": "b", "wip": True})):
        with pytest.raises(jsonschema.ValidationError):
            github_description.check_request(spec, "POST", path, query, body)
    with pytest.raises(jsonschema.ValidationError):
        github_description.validate(
            spec, github_description.reply_schema(spec, "POST", path, 201), {"number": 1}
        )


def test_a_submit_before_the_fix_does_not_lose_the_failure(hub, team, ana, events, delivered):
    team.submit("ana")
    hub.statuses += [{"context": "ci", "state": "failure", "description": "lint failed"}]
    team.submit("ana")
    assert [event.kind for event in team.events("ana")].count("submitted") == 1
    team.pull()
    team.submit("ana")
    assert "has not delivered since" in said(events, "warning")
    assert team.pull().submitted[0].outcome == "sent_back" and "lint failed" in brief(ana)

    signal(ana)  # The agent has looked, and says that there is nothing to fix.
    team.submit("ana")
    assert team.pull().submitted[0].outcome == "open"


def test_a_pull_request_covers_each_task_whose_work_it_has(hub, team, ana, delivered):
    team.verify("ana")
    deliver(team, "ana", {"gone": "x"}, "Add what is taken out again")
    team.verify("ana")
    team.assign("ana", "Add b\n\nAnd no more.")
    git(ana.worktree, "reset", "--hard", delivered)
    git(ana.worktree, "mv", "a", "b")
    deliver(team, "ana", {"b": "b"})
    team.submit("ana")
    (pull,) = hub.pulls
    assert pull["title"] == "Add a; Add b" and "taken out" not in pull["body"]
    assert "\nAdd a\n" in pull["body"] and "And no more." in pull["body"]
    assert [event.kind for event in team.events("ana")].count("cancelled") == 1

    hub.statuses += [{"context": "ci", "state": "failure"}]
    assert team.pull().submitted[0].outcome == "sent_back"
    assert [task.state for task in team.tasks()] == ["submitted", "cancelled", "failed"]


def test_a_long_rate_limit_ends_all_requests(hub, team, delivered):
    team.submit("ana")
    deliver(team, "ana", {"b": "b"}, "Add b")
    team.submit("ana")
    headers = ["X-RateLimit-Remaining: 0", f"X-RateLimit-Reset: {int(time.time()) + 1770}"]
    hub.planned["GET"], hub.requests = [(403, headers, {"message": "API rate limit exceeded"})], []
    with raises(4, "rate_limited", "in 30 min"):
        team.pull()
    assert len(hub.requests) == 1


def test_a_missing_permission_is_named(hub, team, delivered):
    refusal = {"message": f"Resource not accessible by {git_server.WRITE}"}
    hub.planned["POST"] = [(403, ["X-Accepted-GitHub-Permissions: pull_requests=write"], refusal)]
    with raises(4, "no_permission", "pull_requests=write", "no pull request was opened") as caught:
        team.submit("ana")
    assert "accessible by [token]" in caught.value.message
    hub.forbidden = {"check-runs", "actions"}
    assert team.submit("ana").pull_request.checks == "unknown"


def test_success_is_not_claimed_for_a_pull_request_that_is_not_open(hub, team, delivered):
    closed = {"number": 1, "state": "closed", "head": {"sha": delivered}}
    hub.planned["GET .*/pulls/1$"] = [(200, [], closed)]
    with raises(4, "not_confirmed", "is closed"):
        team.submit("ana")
    assert listed(team, "ana").task == "verified"


def test_a_repo_cannot_send_the_token_to_another_host_unapproved(
    hub, team, repo, delivered, tmp_path
):
    with git_server.serving(tmp_path) as other:
        configure(repo, f"[forge]\nkind = 'github'\nurl = '{other.url}'", trust=False)
        with raises(3, "untrusted", "forge.url"):
            team.submit("ana")
        assert other.tokens == set()
