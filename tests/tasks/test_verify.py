import os
import threading

import pytest
from helpers import (
    as_agent,
    commit,
    configure,
    eventually,
    meanwhile,
    need,
    raises,
    sh,
    signal,
    slow_except,
    write,
)


@pytest.mark.parametrize(
    ("work", "ok"),
    [
        ("true", False),
        ("git commit --allow-empty -m nothing", False),
        ("echo x > f; git add f; git commit -m f; git revert --no-edit HEAD", False),
        ("git merge main", False),
        ("echo x > uncommitted; echo ' ' > ../reports/blank.md", False),
        ("echo found > ../reports/a.md", True),
        ("echo x > f; git add f; git commit -m f", True),
    ],
)
def test_a_task_with_only_a_goal_needs_some_work(team, repo, ana, work, ok):
    write(ana.home, {"reports/earlier.md": "from another task"})
    os.utime(ana.home / "reports/earlier.md", (0, 0))
    team.assign("ana", "x")
    commit(repo, {"later": "x"})
    sh(ana.worktree, work)
    assert (signal(ana).missing == ()) == team.verify("ana").ok == ok


def test_a_commit_made_as_the_verdict_is_recorded_is_not_verified(team, ana, tmp_path):
    team.assign("ana", "x", checks=["grep -q good f"])
    commit(ana.worktree, {"f": "good"})
    signal(ana)
    late_commit = f"cd {ana.worktree}; echo bad > f; git commit -qam bad"
    with meanwhile(tmp_path, "rev-list", late_commit, nth=2):  # The second is for the report.
        assert team.verify("ana").ok
    assert team.agents()[0].task == "stale"
    with raises(1, "task_failed"):
        team.land("ana")


@pytest.mark.parametrize("inside", [True, False])
def test_a_report_says_if_a_check_could_load_them(team, node_project, inside):
    ana = team.add("ana", home="inside/ana" if inside else None)
    team.assign("ana", "x", checks=["node check.js"])
    signal(ana)
    report = team.verify("ana")
    assert report.ok == inside == bool(report.warnings)
    assert (str(node_project / "node_modules") in report.path.read_text()) == inside


def test_a_worker_may_verify_its_own_task(team, ana):
    team.assign("ana", "x", checks=["true"])
    assert (
        "exit status 0"
        in as_agent(team, "ana", "agenthome task done; agenthome task verify ana").stdout
    )


@pytest.mark.parametrize(
    "attempt",
    slow_except(
        ["agenthome task verify bob", "agenthome team add cy", "agenthome -C ../../bob task done"],
        "agenthome task verify bob",
    ),
)
def test_a_worker_runs_nothing_as_a_teammate(team, repo, ana, tmp_path, attempt):
    team.add("bob")
    team.assign("bob", "x", checks=[f"touch {tmp_path}/ran"])
    configure(repo, f"[hooks]\nsetup = 'test -e {tmp_path}/go && touch {tmp_path}/ran'")
    with raises(4, "hook_failed"):
        team.add("cy")
    (tmp_path / "go").touch()
    assert "ana may not" in as_agent(team, "ana", attempt, status=3).stderr
    assert not (tmp_path / "ran").exists()


def test_down_does_not_wait_for_a_check(team, repo, tmp_path):
    need("tmux")
    configure(repo, "lock_timeout = 0")
    team.add("ana", runtime="shell", start=True)
    team.assign(
        "ana", "x", checks=[f"touch {tmp_path}/in; until [ -e {tmp_path}/go ]; do sleep 0.05; done"]
    )
    reports = []
    verifying = threading.Thread(target=lambda: reports.append(team.verify("ana")))
    verifying.start()
    try:
        eventually((tmp_path / "in").exists)
        assert not team.down()[0].running
    finally:
        (tmp_path / "go").touch()
        verifying.join()
    assert reports[0].checks[0].ok
