"""`run`, with scripted workers in real tmux windows."""

import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from helpers import (
    assert_only,
    cli,
    cli_json,
    commit,
    deliver,
    eventually,
    git,
    is_alive,
    listed,
    process,
    raises,
    write,
)
from runs import starts, states

from agenthome import Team
from agenthome.backlog.run import outages
from agenthome.landing import land


@contextmanager
def running(repo, *flags):
    argv = (sys.executable, "-m", "agenthome", "run", *flags)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    # A shell starts its background jobs with SIGINT ignored.
    with process(
        *argv, cwd=repo, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL), **pipes
    ) as child:
        yield child


def test_a_backlog_lands_in_order_and_leaves_other_agents_alone(workers, team, repo, tmp_path):
    log = workers(f"land.check = 'test -e a'\nhooks.notify = 'cat >> {tmp_path}/notified'")
    team.add("run-a-1")  # The name that the run would have chosen.
    team.add_task("*: report 'use a list'", id="study", outputs=["reports/findings.md"])
    team.add_task('*: work a "$(cat ../inputs/study/reports/findings.md)"', id="a", after=["study"])
    finish = 'test -e a && save b && agenthome task done --json > "$LOG/done"'
    team.add_task(f"1: crash\n*: {finish}", id="b", after=["a"])
    done = cli(repo, "run")
    assert "Landed: a, b" in done.stdout and "3 finished, 0 left" in done.stdout
    assert "b: attempt 1 failed: it stopped without delivering: signal 9 killed it" in done.stderr
    assert states(team) == {"study": ("verified", 1), "a": ("landed", 1), "b": ("landed", 2)}
    assert (
        (repo / "a").read_text()
        == (team.task("study").reports / "reports/findings.md").read_text()
        == "use a list\n"
    )
    assert "inputs/study/reports/findings.md" in (log / "run-a-1_2.md").read_text()
    assert "signal 9 killed it" in (log / "run-b-1.md").read_text()
    assert json.loads((log / "done").read_text())["task"] == "b"
    assert {event.task for event in team.events()} == {None, "study", "a", "b"}
    assert_only(repo, "run-a-1")
    assert json.loads((tmp_path / "notified").read_text())["kind"] == "run_ended"
    assert (repo / "unsaved.txt").exists() and team.run().finished == ()


@pytest.mark.slow
def test_a_task_is_abandoned_and_can_be_retried(workers, team, repo):
    log = workers()
    check = "echo ran > junit.xml; grep right a || { echo not right; false; }"
    team.add_task("3: work a right\n*: work a wrong", id="a", checks=[check])
    team.add_task("*: work b", id="b", after=["a"])
    tasks = cli_json(repo, "run", "--attempts", "2", status=1)["tasks"]
    assert [(t["state"], t["attempts"], t["reason"]) for t in tasks[1:]] == [
        ("queued", 0, "it waits for a (abandoned)"),
    ]
    assert "not right" in (log / "run-a-1.md").read_text()
    shown = cli(repo, "task", "show", "a").stdout
    assert "Attempts 1 to 2, by run-a-1: failed" in shown and "attempt 1: `echo ran" in shown
    assert ".git/agenthome/reports/run-a-1/" in shown
    team.retry_task("a")
    team.drop_task("b")
    assert team.run(attempts=2).ok and (repo / "a").read_text() == "right\n"


@pytest.mark.slow
def test_a_restored_worker_has_its_task_again(workers, team):
    workers()
    for name in "ab":
        team.add_task(f"*: echo {name}; exit 1", id=name, checks=[f"grep good {name}"])
    team.run(attempts=1)
    for name in "ab":
        team.restore(f"run-{name}-1")
        assert team.task(name).state == "assigned"
        assert team.task(name).reason.startswith(f"run-{name}-1 was restored")
    assert team.drop_task("b").state == "dropped" and listed(team, "run-b-1").task is None
    deliver(team, "run-a-1", {"a": "good"})
    team.verify("run-a-1")
    deliver(team, "run-a-1", {"a": "bad"}, "More")
    assert team.task("a").state == "verified"
    with raises(1, "task_failed", "agenthome task drop a"):
        team.land("run-a-1")
    deliver(team, "run-a-1", {"a": "good again"})
    team.land("run-a-1")
    assert [task.state for task in team.tasks()] == ["landed", "dropped", "landed"]


@pytest.mark.slow
def test_a_blocked_task_waits_for_a_person_and_the_rest_go_on(workers, team, repo):
    workers()
    team.add_task(
        '*: case $1 in *"Use red"* | *merge*) resolve; work a ;; *) block "Which colour?" ;; esac',
        id="a",
        allow=["a"],
    )
    team.add_task("*: work a", id="b", allow=["a"])
    team.add_task("*: block never", id="c")
    assert team.run(workers=1).left == ("a", "c")
    assert (team.task("a").state, team.task("a").reason) == ("blocked", "Which colour?")
    team.drop_task("c")
    team.send("run-a-1", "Use red")
    assert team.task("a").state == "queued"
    assert [agent.name for agent in team.agents()] == ["run-a-1"]
    assert team.run(attempts=1).ok
    assert team.task("a").history[0].conflicts == 1  # It went on, from the main that it had.


@pytest.mark.slow
def test_work_that_undoes_a_change_is_not_landed_and_is_tried_again(workers, team, repo):
    log = workers()
    on_main = "echo x > new; git add new; git commit -qm New"
    person = f"env -i HOME=$HOME PATH=/usr/bin:/bin sh -c 'cd {repo}; {on_main}'"
    put_back = "git cherry-pick main; agenthome task done"
    team.add_task(f"1: {person}; git reset --soft main; work a\n2: {put_back}", id="a")
    assert team.run(attempts=2).ok and (repo / "new").exists() and (repo / "a").exists()
    assert "git cherry-pick" in (log / "run-a-1.md").read_text()


@pytest.mark.slow
def test_the_first_verified_result_wins_a_race(workers, team, repo):
    log = workers()
    goal = (
        "*: case $AGENTHOME_NAME in *_2) lie ;; *_3) wait_for saved; work a ;; "
        "*) save a; touch $LOG/saved; hang ;; esac"
    )
    team.add_task(goal, id="a", race=3, outputs=["worktree/a"])
    assert team.run().ok and (repo / "a").read_text() == "run-a-1_3\n"
    first, _, winner = team.task("a").history
    assert (first.state, first.reason) == ("cancelled", "run-a-1_3 was first")
    assert winner.state == "landed"
    assert team.task("a").attempts == 1 and team.agents() == [] and len(starts(log)) == 3
    assert (team.restore("run-a-1").worktree / "a").exists()


@pytest.mark.slow
def test_an_outage_backs_off_and_uses_no_attempt(workers, team, monkeypatch):
    log = workers()
    monkeypatch.setattr(outages, "_FIRST_PAUSE_SECONDS", 0.1)
    monkeypatch.setattr(outages, "MAX_IN_A_ROW", 2)
    team.add_task(
        "*: [ $starts = 3 ] || { echo 'API Error: 529 Overloaded'; exit 1; }; work a", id="a"
    )
    assert team.run(attempts=1).left == ("a",) and "Overloaded (2 times)" in team.task("a").reason
    assert team.run(attempts=1).ok and starts(log) == ["run-a-1"] * 3


@pytest.mark.slow
def test_a_problem_with_main_uses_no_attempt(workers, team, repo, tmp_path):
    setup = f"test $AGENTHOME_NAME != landing -o -e {tmp_path}/up"
    log = workers(f"land.check = 'true'\nhooks.setup = '{setup}'")
    team.add_task("*: work README.md", id="a")
    write(repo, {"README.md": "an edit of mine\n"})
    assert team.run(attempts=1).left == ("a",)
    assert team.task("a").state == "verified" and "overlap" in team.task("a").reason
    git(repo, "restore", "README.md")
    assert not team.run(attempts=1).ok and "fails on main alone too" in team.task("a").reason
    (tmp_path / "up").touch()
    assert team.run(attempts=1).ok and starts(log) == ["run-a-1"]


@pytest.mark.slow
def test_a_person_lands_cancels_and_replaces_workers_between_runs(workers, team):
    workers()
    team.add_task("*: save a; block Why", id="a")
    team.add_task("*: block Why", id="b")
    team.add_task("*: block Why", id="c")
    team.run()
    Team.open(team.path("run-a-1")).done()
    team.land("run-a-1")
    for change in (team.retry_task, team.drop_task):
        with raises(3, "task_done", "already landed"):
            change("a")
    team.cancel("run-b-1")
    team.retire("run-c-1", force=True)
    team.add("run-c-1")
    assert team.task("c").reason == "Why; run-c-1 has retired"
    assert team.run(attempts=1).left == ("b", "c")
    assert (team.task("b").state, team.task("b").reason) == ("abandoned", "someone cancelled it")
    assert [agent.name for agent in team.agents()] == ["run-c-1"]


@pytest.mark.slow
def test_work_that_is_cancelled_too_late_is_not_done_twice(workers, team, monkeypatch):
    log, land_each = workers(), land.land_each
    team.add_task("*: work a", id="a")
    monkeypatch.setattr(
        land, "land_each", lambda *args: team.cancel("run-a-1") and land_each(*args)
    )
    assert team.run().finished == ("a",) and starts(log) == ["run-a-1"]


@pytest.mark.slow
def test_a_run_outlasts_a_typing_error_in_the_settings(workers, team, repo):
    log = workers()
    team.add_task("*: wait_for go; work a", id="a")
    with running(repo) as child:
        eventually(lambda: starts(log))
        write(repo, {"agenthome.toml": "[oops"})
        (log / "go").touch()
        next(line for line in child.stderr if "agenthome.toml" in line)
        git(repo, "restore", "agenthome.toml")
        assert child.wait(120) == 0


@pytest.mark.slow
def test_ctrl_c_leaves_the_workers_for_the_next_run_to_take_over(workers, team, repo):
    log = workers()
    team.add_task("*: wait_for go; work a", id="a")
    with running(repo) as child:
        eventually(lambda: starts(log))
        with raises(3, "run_in_progress", f"process {child.pid}"):
            team.run()
        team.add_task("*: work b", id="b")
        eventually(lambda: team.task("b").state == "landed" and len(team.agents()) == 1)
        child.send_signal(signal.SIGINT)
        assert child.wait() == 130
        assert "still running: run-a-1\nhint: Run the same command" in child.stderr.read()
    with ThreadPoolExecutor() as pool:
        again = pool.submit(team.run)
        (log / "go").touch()
    assert again.result().finished == ("a", "b") and starts(log) == ["run-a-1", "run-b-1"]


@pytest.mark.slow
def test_an_agent_stops_at_its_timeout_with_no_run(workers, team, repo):
    log = workers()
    children = f"for c in '' setsid 'env -i'; do ($c sleep 600 & echo $! >> {log}/pids); done"
    stuck = f"trap '' HUP; {children}; echo 'rate limit'; echo $$ >> {log}/pids; hang"
    team.add_task(f"*: {stuck}", id="a")
    with running(repo, "--timeout", "4"):
        eventually(lambda: (log / "pids").exists() and (log / "pids").read_text().count("\n") == 4)
    pids = [int(pid) for pid in (log / "pids").read_text().split()]
    eventually(lambda: not any(map(is_alive, pids)) and not any(a.running for a in team.agents()))
    assert team.up(resume=True) == []
    team.run(attempts=1)
    assert team.task("a").history[-1].reason == "it timed out after 4 s"


@pytest.mark.slow
def test_a_worker_that_exits_with_no_run_leaves_nothing_running(workers, team, repo):
    log = workers()
    team.add_task(f"*: wait_for go; setsid sleep 600 & echo $! > {log}/pid; work a", id="a")
    with running(repo):
        eventually(lambda: starts(log))
    (log / "go").touch()
    eventually(lambda: not team.agents()[0].running)
    assert not is_alive(int((log / "pid").read_text())) and team.run().ok


@pytest.mark.slow
def test_a_task_that_is_dropped_during_a_run_is_stopped(workers, team, repo):
    log = workers()
    team.add_task("*: hang", id="a")
    team.add_task("*: work b", id="b", checks=[f"touch {log}/checking; sleep 600"])
    with running(repo) as child:
        eventually(lambda: len(starts(log)) == 2 and (log / "checking").exists())
        cli(repo, "task", "drop", "a", "b")
        assert child.wait(60) == 0
    assert team.agents() == []


@pytest.mark.slow
def test_a_run_can_be_told_to_go_without_a_check(workers, team, repo):
    commit(repo, {"Makefile": "test:\n\tsh all.sh\n"})
    workers()
    team.add_task("*: work a")
    with raises(3, "no_check"):
        team.run()
    assert team.run(no_check=True).ok and (repo / "a").exists()


def test_a_run_that_could_not_work_is_refused_before_it_makes_anything(workers, team, repo):
    workers()
    team.add_task("x")
    for options in (
        {"workers": 0},
        {"attempts": 0},
        {"timeout": float("nan")},
        {"budget": -1},
        {"max_tokens": 0},
    ):
        with raises(2, "usage", f"--{next(iter(options)).replace('_', '-')}"):
            team.run(**options)
    with raises(2, "no_cost", "scripted"):
        team.run(budget=5)
    with raises(2, "no_cost", "no tokens"):
        team.run(max_tokens=5)
    with raises(2, "unknown_remote"):
        team.run(submit=True)
    assert len(team.run(dry_run=True).left) == 1
    team.add_task("y", profile="developer=shell")
    with raises(2, "no_prompt"):
        team.run()
    assert_only(repo)


@pytest.mark.slow
def test_verified_work_that_is_then_reset_or_merged_by_hand(workers, team, repo):
    workers("land.check = 'true'\nhooks.setup = 'test $AGENTHOME_NAME != landing'")
    for name in "ab":
        team.add_task(f"*: save {name}; report done", id=name)
    team.run(attempts=1)
    git(repo, "merge", "-q", "run-a-1")
    assert team.task("a").state == listed(team, "run-a-1").task == "landed"
    team.reset_lease("run-b-1")
    team.run(attempts=1)
    assert states(team) == {"a": ("landed", 1), "b": ("blocked", 1)}
    assert "changed nothing" in team.task("b").reason


@pytest.mark.slow
def test_a_task_that_is_dropped_during_its_check_does_not_land(workers, team, repo, tmp_path):
    dropped = f"ls {repo}/.git/agenthome/state/*/reviews/review-*"
    workers(f"land.check = 'touch {tmp_path}/checking; until {dropped}; do sleep 0.1; done'")
    team.add_task("*: work a", id="a")
    with running(repo, "--attempts", "1") as child:
        eventually((tmp_path / "checking").exists)
        team.drop_task("a")
        child.wait(60)
    assert team.task("a").state == "dropped" and not (repo / "a").exists()


KILLED_AFTER_ASSIGNING = """
import os, signal
from agenthome import Team
from agenthome.backlog.run.worker import Worker
Worker.wait_for = lambda *args, **fields: os.kill(os.getpid(), signal.SIGKILL)
Team.open(".").run()
"""


@pytest.mark.slow
def test_a_kill_just_after_assigning_leaves_no_stray_task(workers, team, repo):
    workers()
    team.add_task("*: work a", id="a")
    assert subprocess.run([sys.executable, "-c", KILLED_AFTER_ASSIGNING], cwd=repo).returncode == -9
    assert listed(team, "run-a-1").task == "assigned"
    assert team.run().ok and states(team) == {"a": ("landed", 1)}
