"""The reviewers that `run` adds."""

import sys
from pathlib import Path

import pytest
from helpers import commit, eventually, git, is_alive, need, process
from runs import starts


@pytest.fixture
def in_sandbox(workers, team):
    """Workers are sandboxed, and their work needs a review."""
    need("bwrap")
    profile = team.new_blueprint("team") / "profiles/developer/profile.toml"
    profile.write_text(f"sandbox = true\n{profile.read_text()}")
    workers("land.review = true")


@pytest.mark.slow
def test_a_reviewer_stops_at_its_timeout_with_no_run_and_nothing_lands(workers, team, repo):
    log, main = workers("land.review = true"), git(repo, "rev-parse", "main")
    stuck = f"trap '' HUP; setsid sleep 600 & echo $! $$ > {log}/new; mv {log}/new {log}/pids; hang"
    team.add_task(f"*: work a\nreview*: {stuck}", id="a")
    with process(sys.executable, "-m", "agenthome", "run", "--timeout", "4", cwd=repo):
        eventually((log / "pids").exists)
    pids = [int(pid) for pid in (log / "pids").read_text().split()]
    eventually(lambda: not any(map(is_alive, pids)) and not any(a.running for a in team.agents()))
    assert team.up(resume=True) == []
    assert team.run(attempts=1).left == ("a",) and git(repo, "rev-parse", "main") == main
    last = team.task("a").history[-1]
    assert (last.role, last.reason) == ("reviewer", "it timed out after 4 s")


@pytest.mark.slow
def test_a_sandboxed_reviewer_that_replaces_a_crashed_one_can_approve(in_sandbox, team, repo):
    approve = "touch ~/escaped; agenthome review approve $author"
    review = f"case $AGENTHOME_NAME in *_2) {approve} ;; *) crash ;; esac"
    team.add_task(f"*: work a\nreview*: {review}", id="a")
    assert team.run(attempts=2).ok and (repo / "a").exists()
    assert [(attempt.role, attempt.state) for attempt in team.task("a").history] == [
        ("worker", "landed"),
        ("reviewer", "failed"),
        ("reviewer", "verified"),
    ]
    assert not (Path.home() / "escaped").exists()


@pytest.mark.slow
def test_the_run_staffs_the_reviewer(workers, team, repo):
    log = workers("land.review = true")
    reject = "review1: agenthome review reject run-a-1 --note 'Too short.'"
    no_verdict = "review*: case $AGENTHOME_NAME in *_2) lie ;; *) crash ;; esac"
    team.add_task(f"*: work a\n{reject}\n{no_verdict}", id="a")
    assert team.run(attempts=2).left == ("a",) and not (repo / "a").exists()
    task = team.task("a")
    assert [(a.role, a.state) for a in task.history] == [
        *[("worker", "verified"), ("reviewer", "verified")],
        *[("reviewer", "failed"), ("reviewer", "failed")],
    ]
    assert "(Too short.)" in task.history[0].failures[0]
    assert "Too short." in (log / "run-a-1.md").read_text()
    assert "agenthome review approve run-a-1" in task.reason
    team.approve("run-a-1")
    assert team.run(attempts=2).ok and team.agents() == []


@pytest.mark.slow
def test_work_that_changes_what_a_test_expects_gets_a_reviewer(workers, team, repo):
    commit(repo, {"test.sh": "test ! -e a\n"})
    log = workers("land.check = 'sh test.sh'")
    weaken = "echo true > test.sh; git add test.sh; work a"
    team.add_task(f"*: {weaken}\nreview*: agenthome review approve $author", id="a")
    assert team.run(attempts=1).ok and starts(log) == ["run-a-1", "run-a-1-review"]
    assert "test.sh" in (log / "run-a-1-review.md").read_text()


@pytest.mark.slow
def test_the_reviewer_of_a_sandboxed_worker_is_sandboxed(in_sandbox, team, repo):
    review = "touch ~/escaped; agenthome review reject $author --note Why"
    team.add_task(f"*: work a\nreview*: {review}", id="a")
    assert not team.run(attempts=1).ok and not (repo / "a").exists()
    assert "rejected" in team.task("a").reason and not (Path.home() / "escaped").exists()
