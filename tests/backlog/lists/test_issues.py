"""Issues as tasks: on a real Gitea, and on the stand-in that holds us to GitHub's description."""

import github_description
import pytest
import scripted_worker
from gitea_server import PAGE
from helpers import brief, cli_json, eventually, git, raises, said, write

pytestmark = pytest.mark.slow


def push_main(project):
    project.api("DELETE", "branch_protections/main", check=False)
    git(project.repo, "push", "-q", "origin", "main")


def test_every_page_is_read_and_nothing_is_added_twice(project, team, repo, events):
    other = project.open_issue("Not for agents")
    numbers = [project.open_issue(f"Job {n}", "a\r\nb", "for agents") for n in range(PAGE + 2)]
    ids = tuple(f"issue-{number}" for number in numbers)
    assert team.import_issues("for agents", dry_run=True).added == ids and team.tasks() == []
    assert cli_json(repo, "task", "import", "--issues", "for agents")["added"] == list(ids)
    assert team.task(ids[0]).goal == "Job 0\n\na\nb"

    project.api("PATCH", f"issues/{numbers[0]}", {"title": "Renamed", "body": 'checks = ["x"]'})
    project.api("PATCH", f"issues/{numbers[1]}", {"state": "closed"})
    again = team.import_issues("for agents")
    assert (again.added, again.updated, again.closed) == ((), ids[:1], ids[1:2])
    assert team.task(ids[0]).checks == ()

    typo = team.import_issues("for agent")
    assert (typo.tasks, typo.closed) == ((), ()) and "no open issue" in said(events, "warning")
    with raises(3, "task_exists", ids[0]):
        team.new(issue=numbers[0])
    with raises(3, "issue_closed"):
        team.new(issue=numbers[1])
    with raises(2, "unknown_issue"):
        team.new(issue=other + 100)


@pytest.mark.parametrize("strategy", ["merge", "rebase", "squash"])
def test_a_run_lands_issues_and_a_push_closes_them(project, team, repo, tmp_path, strategy):
    scripted_worker.install(repo, tmp_path, f"land.strategy = '{strategy}'")
    other = project.open_issue("Stays open")
    one = project.open_issue(f"Fix #{other}", f"Closes #{other}\n*: work a.txt", "bug")
    two = project.open_issue("Add two", "*: save b.txt; work c.txt", "bug")
    team.import_issues("bug")
    team.run(workers=1)
    assert [task.state for task in team.tasks()] == ["landed", "landed"]
    push_main(project)
    eventually(lambda: project.is_closed(one) and project.is_closed(two))
    assert not project.is_closed(other) and team.import_issues("bug").tasks == ()


@pytest.mark.parametrize("style", ["merge", "squash"])
def test_a_merged_pull_request_closes_its_issue(project, team, repo, tmp_path, style):
    scripted_worker.install(repo, tmp_path)
    push_main(project)
    other = project.open_issue("Stays open")
    one = project.open_issue(f"Fixes #{other}", f"```\n\nCloses #{other}\n*: work a.txt", "bug")
    team.import_issues("bug")
    team.run(submit=True)
    (pull,) = project.pulls()
    label = project.api("GET", "labels").json()[0]["id"]
    project.api("POST", f"issues/{pull['number']}/labels", {"labels": [label]})
    assert team.import_issues("bug").added == () and not project.is_closed(one)
    with raises(2, "unknown_issue", "pull request"):
        team.new(issue=pull["number"])
    project.merge(pull["number"], style)
    eventually(lambda: project.is_closed(one))
    team.pull()
    assert team.task(f"issue-{one}").state == "landed" and not project.is_closed(other)


def test_new_takes_an_issue(project, team, repo, tmp_path):
    scripted_worker.install(repo, tmp_path)
    number = project.open_issue("Add a cart", "## Checks\n\n```\n*: work a.txt", "bug")
    (agent,) = cli_json(repo, "new", "--issue", str(number), "Keep it small")["agents"]
    assert agent["name"] == "add-a-cart"
    assert "*: work a.txt\n\nKeep it small\n````" in brief(team.agents()[0])
    assert [item.reason for item in team.import_issues("bug").skipped] == [
        "it was given to add-a-cart"
    ]
    cli_json(repo, "land", "add-a-cart", "--wait")
    assert team.import_issues("bug").added == ()
    push_main(project)
    eventually(lambda: project.is_closed(number))


@pytest.mark.parametrize("hub", github_description.EDITIONS, indirect=True)
def test_githubs_issues(hub, team, repo, tmp_path):
    scripted_worker.install(repo, tmp_path)
    hub.open_issue("A pull request", "bug", pull_request={})
    hub.open_issue("Another label", "idea")
    hub.open_issue("No text", "bug", body=None)
    hub.open_issue("Resolves acme/shop#2", "bug", body="Fixed: #2\n*: work a.txt")
    assert team.import_issues("bug").added == ("issue-3", "issue-4")
    hub.issues[2]["state"] = "closed"
    assert team.import_issues("bug").closed == ("issue-3",)
    write(tmp_path, {"a.toml": '[[task]]\nid = "issue-4"\ngoal = "x"\nchecks = ["true"]'})
    team.import_tasks(tmp_path / "a.toml")
    assert team.import_issues("bug").updated == ("issue-4",) and team.task("issue-4").checks
    for number in (1, 9):
        with raises(2, "unknown_issue"):
            team.new(issue=number)
    team.run(submit=True)
    assert hub.pulls[0]["title"] == "Resolves item acme/shop#2"
    assert "\n\nCloses #4\n\n" in hub.pulls[0]["body"] and "Fixed: item #2" in hub.pulls[0]["body"]


def test_an_issue_past_the_limit_for_a_goal_is_skipped_or_refused(hub, team):
    hub.open_issue("Small", "bug", body="a")
    hub.open_issue("Large", "bug", body="字" * 40_000)
    imported = team.import_issues("bug", dry_run=True)
    assert imported.added == ("issue-1",) and "100 kB" in imported.skipped[0].reason
    with raises(2, "usage", "issue #2", "100 kB"):
        team.new(issue=2)
    with raises(2, "usage", "issue #1", "100 kB"):
        team.new("x" * 99_999, issue=1)
    assert (team.tasks(), team.agents()) == ([], [])


def test_issues_that_cannot_be_read(hub, team):
    hub.planned["GET .*/issues"] = [(403, [], {"message": "Resource not accessible"})]
    with raises(4, "no_permission", "read this repo's issues"):
        team.import_issues("bug")
    with raises(2, "usage", "one label"):
        team.import_issues(" ")


def test_a_remote_with_no_forge(team, origin):
    with raises(2, "no_forge"):
        team.import_issues("bug")
