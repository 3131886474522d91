"""A run gives work back to its worker, and does not pay for it twice."""

import json

import pytest
from helpers import branches, cli, commit, git, listed, raises, run, script
from runs import starts, states

pytestmark = pytest.mark.slow

LANDED = "until git cat-file -e main:{}; do sleep 0.2; done"
MERGING = "git rev-parse -q --verify MERGE_HEAD"


@pytest.mark.parametrize(
    ("attempts", "names"),
    [(2, [1, 1]), (3, [1, 1, 3]), (5, [1, 1, 1, 1, 5])],
)
def test_only_the_last_of_three_or_more_attempts_is_fresh(workers, team, repo, attempts, names):
    log = workers()
    team.add_task("*: work a", id="a", checks=["echo FAILED tests/a.py::test_a; false"])
    team.run(attempts=attempts)
    assert starts(log) == [f"run-a-{number}" for number in names]
    assert states(team) == {"a": ("abandoned", attempts)} and branches(repo) == ["main"]
    assert "test_a" in (log / f"run-a-{names[-1]}.md").read_text()
    assert (team.restore("run-a-1").worktree / "a").read_text() == "run-a-1\n" * names.count(1)


def test_a_fresh_worker_can_read_the_commits_of_the_last(workers, team, repo):
    workers()
    read = "$(grep '^git diff' ../TASK.md) | grep -c '^+wrong' > a; git add a; work b"
    team.add_task(f"3: {read}\n*: work a wrong", id="a", checks=["test -e b"])
    assert team.run().ok and (repo / "a").read_text() == "2\n"


@pytest.mark.parametrize("harm", ["git checkout -q --detach", "rm .git"])
def test_a_worker_that_cannot_go_on_is_replaced(workers, team, harm):
    log = workers()
    team.add_task(f"1: {harm}; exit 1\n2: work a", id="a")
    assert team.run().ok and starts(log) == ["run-a-1", "run-a-2"]


def test_a_retry_has_the_main_on_which_its_work_failed(workers, team, repo):
    workers("land.check = 'test ! -e a -o ! -e b -o -e fix'")
    team.add_task("*: wait_for begun; work a", id="a")
    first = f"touch $LOG/begun; {LANDED.format('a')}; work b"
    team.add_task(f"1: {first}\n2: test -e a && work fix", id="b")
    assert team.run().ok and states(team)["b"] == ("landed", 2)


@pytest.mark.parametrize("strategy", ["merge", "rebase", "squash"])
def test_tasks_that_conflict_land_in_turn(workers, team, repo, strategy):
    commit(repo, {"log": "start\n"})
    log = workers(f"land.strategy = '{strategy}'")
    resolve = "resolve; git commit -qa --no-edit; agenthome task done"
    begun = "until [ $(wc -l < $LOG/starts) -ge 4 ]; do sleep 0.1; done"
    for name in "abcd":
        team.add_task(
            f"*: if {MERGING}; then {resolve}; else {begun}; work log {name}; fi", id=name
        )
    assert team.run(workers=4, attempts=1).ok
    assert sorted((repo / "log").read_text().split()) == [*"abcd", "start"]
    assert len(starts(log)) == 7 and {task.attempts for task in team.tasks()} == {1}
    assert {(task.files, task.added, task.removed) for task in team.tasks()} == {(1, 1, 0)}


def clash(team, then, write="save both"):
    team.add_task(f"*: wait_for begun; {write} && work a", id="a")
    first = f"touch $LOG/begun; {LANDED.format('a')}; {write} && work b"
    team.add_task(f"*: if [ $starts = 1 ]; then {first}; else {then}; fi", id="b")


@pytest.mark.parametrize(
    ("then", "reason"),
    [
        ("git merge --abort; lie", "conflict in both"),
        ("git commit -qa --no-edit; lie", "markers"),
        ("lie", "has not resolved the conflicts in both"),
    ],
)
def test_a_conflict_that_is_not_resolved_uses_an_attempt(workers, team, repo, then, reason):
    workers()
    clash(team, then)
    team.run(attempts=1)
    assert states(team)["b"] == ("abandoned", 1) and reason in team.task("b").reason
    assert (repo / "both").read_text() == "run-a-1\n"


def test_a_merge_that_is_resolved_but_not_committed_lands(workers, team, repo):
    workers()
    clash(team, "resolve")
    assert team.run(attempts=1).ok and (repo / "both").read_text() == "run-b-1\nrun-a-1\n"


def test_a_conflict_in_a_binary_file_is_never_settled_for_the_worker(workers, team, repo):
    workers()
    clash(team, "true", "printf '\\0' > both; save both")
    team.run(attempts=1)
    assert (
        "has not resolved" in team.task("b").reason and b"run-a-1" in (repo / "both").read_bytes()
    )


@pytest.mark.parametrize("ending", ["true", "git add a; git commit -qm a", "lie"])
def test_a_worker_is_reminded_once_and_then_the_checks_decide(workers, team, repo, ending):
    log = workers()
    told = 'echo "$1" > $LOG/prompt'
    team.add_task(f"*: {told}; echo good > a; {ending}; true", id="a", checks=["grep good a"])
    assert team.run(attempts=1).ok and starts(log) == ["run-a-1"] * 2
    assert "commit what belongs" in (log / "prompt").read_text()
    assert git(repo, "show", "main:a") == "good"
    assert "so the run delivered it" in cli(repo, "report").stdout


@pytest.mark.parametrize(
    ("left", "reason"),
    [("echo bad > a", "grep good a"), ("echo good > a; touch b", "lease"), (":", "nothing done")],
)
def test_what_a_silent_worker_left_must_pass_the_gates(workers, team, repo, left, reason):
    workers()
    team.add_task(f"*: {left}", id="a", checks=["grep good a"], allow=["a"])
    assert not team.run(attempts=1).ok and reason in team.task("a").reason
    assert team.task("a").state == "abandoned" and not (repo / "a").exists()


@pytest.mark.parametrize("work", ["echo a > a", "work a"])
def test_stray_files_are_not_committed_for_a_worker_and_not_lost(workers, team, repo, work):
    workers()
    stray = [".env", "x/.env.local", "x/id.pem", "a.orig", "x/a.pyc", "node_modules/m", "dump"]
    write = f"for f in {' '.join(stray)}; do echo hunter2 > $f; done; truncate -s 11M dump"
    team.add_task(f"*: {work}; test -e dump || {{ mkdir x node_modules; {write}; }}", id="a")
    before = set(git(repo, "ls-files").split())
    assert "are not committed" in cli(repo, "run", "--attempts", "1").stderr
    assert set(git(repo, "ls-files").split()) - before == {"a"}
    secret = git(repo, "hash-object", "--stdin", input="hunter2\n")
    assert secret not in git(repo, "cat-file", "--batch-all-objects", "--batch-check")
    assert (team.restore("run-a-1").worktree / ".env").read_text() == "hunter2\n"


def test_a_report_that_fails_its_check_is_written_again(workers, team):
    workers()
    check = "grep good $AGENTHOME_HOME/reports/findings.md"
    goal = "1: report bad\n2: report better\n3: report good"
    team.add_task(goal, id="a", outputs=["reports/findings.md"], checks=[check])
    assert team.run().ok and states(team) == {"a": ("verified", 3)}


def test_nothing_to_do_can_be_said_with_no_signal(workers, team):
    log = workers()
    team.add_task("*: echo It is there already", id="a")
    team.run()
    assert len(starts(log)) == 2 and team.task("a").state == "blocked"
    assert "It is there already" in team.task("a").reason


def test_a_hook_that_refuses_what_was_left_sends_it_back(workers, team, repo):
    workers()
    script(repo / ".git/hooks/pre-commit", "! grep -q bad a || { echo a is bad; exit 1; }")
    team.add_task("1: echo bad > a\n2: echo good > a", id="a")
    assert team.run().ok and "a is bad" in team.task("a").history[0].failures[0]


@pytest.mark.parametrize("proof", [{}, {"checks": ["true"]}, {"outputs": ["README.md"]}])
def test_a_task_with_nothing_to_do_waits_for_a_person(workers, team, repo, tmp_path, proof):
    log = workers(f"hooks.notify = 'cat >> {tmp_path}/told'")
    team.add_task("*: agenthome task done --note 'It is there already'", id="a", **proof)
    team.add_task("*: work b", id="b", after=["a"])
    shown = cli(repo, "run", status=1).stdout
    assert "It is there already" in shown and "$ agenthome task close a" in shown
    assert not team.run().ok and starts(log) == ["run-a-1"]
    assert listed(team, "run-a-1").next_command == "agenthome task close a"
    told = [json.loads(line) for line in (tmp_path / "told").read_text().splitlines()]
    assert [event["task"] for event in told if event["kind"] == "blocked"] == ["a"]
    assert cli(repo, "task", "close", "a").stdout == "a is closed.\n"
    assert team.close_task("a").state == "closed" and team.agents() == []
    assert team.run().ok and states(team)["b"] == ("landed", 1)
    with raises(3, "task_done"):
        team.close_task("b")
    assert team.retry_task("a").state == "queued"


def test_a_worker_that_found_nothing_to_do_can_be_told_otherwise(workers, team, repo):
    workers()
    team.add_task('*: case $1 in *"Look again"*) work a ;; *) lie ;; esac', id="a")
    team.run()
    team.send("run-a-1", "Look again")
    assert team.run(attempts=1).ok and (repo / "a").exists()


def test_an_answer_that_a_check_disproves_is_asked_about_only_once(workers, team):
    log = workers()
    team.add_task("*: lie", id="a", checks=["test -e a"])
    team.run()
    assert len(starts(log)) == 2 and team.task("a").state == "blocked"
    assert "checks fail" in team.task("a").reason


def test_time_asleep_uses_up_no_timeout(workers, team, repo, tmp_path):
    """In a sleep the wall clock goes on, and the monotonic one does not."""
    log = workers()
    (tmp_path / "site").mkdir()
    jump = f"time.time = lambda real=time.time: real() + 7200 * os.path.exists('{log}/slept')"
    (tmp_path / "site/sitecustomize.py").write_text(f"import os, time\n{jump}\n")
    team.add_task("*: sleep 2; touch $LOG/slept; sleep 5; work a", id="a")
    run(repo, "env", f"PYTHONPATH={tmp_path}/site", "agenthome", "run", "--attempts", "1")
    assert states(team) == {"a": ("landed", 1)}


def test_a_goal_that_an_earlier_release_let_outgrow_the_brief_is_still_run(workers, team, repo):
    log = workers()
    team.add_task("Small", id="a", checks=["test -e b"])
    path = repo / ".git/agenthome/tasks/a.json"
    task = json.loads(path.read_text())
    task["spec"]["goal"] = "word " * 400_000
    path.write_text(json.dumps(task))
    team.run(attempts=3)
    assert states(team) == {"a": ("abandoned", 3)}
    assert "TASK-in-full.md" in (log / "run-a-3.md").read_text()
