"""The reviewers that `run` adds, when they hang, crash or are confined."""

import sys
from pathlib import Path

import pytest
from helpers import eventually, git, is_alive, need, process

pytestmark = pytest.mark.slow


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


def test_a_sandboxed_reviewer_that_replaces_a_crashed_one_can_approve(workers, team, repo):
    need("bwrap")
    profile = team.new_blueprint("team") / "profiles/developer/profile.toml"
    profile.write_text(f"sandbox = true\n{profile.read_text()}")
    workers("land.review = true")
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
