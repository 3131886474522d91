import pytest
from helpers import (
    commit,
    git,
)
from runs import states


@pytest.mark.slow
def test_with_submit_a_task_waits_for_the_merge_of_the_one_before(workers, team, repo, request):
    log = workers()
    project = request.getfixturevalue("project")
    team.add_task("*: work a $starts", id="a")
    team.add_task("*: test -e a && work b", id="b", after=["a"])
    assert (
        team.run(submit=True).left == ("b",)
        and team.task("b").reason == "it waits for a (submitted)"
    )
    project.status(project.pull(1)["head"]["sha"], "failure", "3 tests failed")
    team.run(submit=True)
    assert "3 tests failed" in (log / "run-a-1.md").read_text()
    assert states(team)["a"] == ("submitted", 2) and len(project.pulls()) == 1
    project.merge(1, "squash")
    assert team.run(submit=True).ok and (repo / "a").read_text() == "1\n2\n"
    assert team.task("b").pull_request.number == 2
    project.api("PATCH", "pulls/2", {"state": "closed"})
    assert team.run(submit=True).left == ("b",)
    assert states(team) == {"a": ("landed", 2), "b": ("abandoned", 1)} and team.agents() == []


@pytest.mark.slow
def test_a_submitted_task_never_gets_a_second_branch(workers, team, repo, request):
    workers()
    elsewhere = request.getfixturevalue("elsewhere")
    team.add_task("*: resolve; work a", id="a")
    team.add_task("*: work b", id="b", after=["a"])
    team.run(submit=True)
    commit(elsewhere, {"a": "theirs"})
    git(elsewhere, "push", "-q")
    team.pull()
    team.run()
    assert "Run with --submit" in team.task("a").reason and (repo / "a").read_text() == "theirs"
    team.run(submit=True)
    team.retire("run-a-1")
    assert team.run(submit=True).left == ("a", "b") and team.task("a").state == "abandoned"
    git(elsewhere, "fetch", "-q")
    (branch,) = git(elsewhere, "branch", "-r", "--list", "origin/run-*").split()
    git(elsewhere, "push", "-q", "origin", f"{branch}:refs/heads/main")
    assert team.run(submit=True).ok and states(team)["a"] == ("landed", 1)


@pytest.mark.slow
def test_after_a_conflict_with_the_remote_the_worker_gets_its_main(workers, team, request):
    workers()
    elsewhere = request.getfixturevalue("elsewhere")
    commit(elsewhere, {"a": "theirs\n"})
    team.add_task(f"*: [ $starts != 1 ] || git -C {elsewhere} push -q; resolve; work a", id="a")
    assert team.run(submit=True, attempts=1).ok
    assert git(team.path("run-a-1"), "show", "HEAD:a").split() == ["run-a-1", "theirs", "run-a-1"]
