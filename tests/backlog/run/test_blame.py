"""A failure that is not the work's uses no attempt."""

import json
import shlex

import pytest
from helpers import cli, cli_json, commit, eventually, process, raises, script
from runs import starts, states

pytestmark = pytest.mark.slow


@pytest.fixture
def red(workers, repo, tmp_path):
    commit(repo, {"state": "red\n"})
    notify = f"hooks.notify = 'cat >> {tmp_path}/told'"
    return workers(f"land.check = 'grep green state && test ! -e broken'\n{notify}")


def test_a_red_main_holds_the_work_and_starts_no_more(red, team, repo, tmp_path):
    for name in "abcd":
        team.add_task(f"*: work {name}", id=name)
    team.add_task("1: work broken\n2: git rm broken; work e", id="e")
    for _ in range(2):
        done = cli(repo, "run", "--workers", "2", status=3)
        assert "main is red" in done.stdout and "agenthome task add" in done.stdout
    assert sorted(starts(red)) == ["run-a-1", "run-b-1"]
    assert [state for state, _ in states(team).values()] == [*["verified"] * 2, *["queued"] * 3]
    told = [json.loads(line)["kind"] for line in (tmp_path / "told").read_text().splitlines()]
    assert told.count("main_is_red") == [e.kind for e in team.events()].count("main_is_red") == 1
    assert cli_json(repo, "run", status=3)["error"]["code"] == "main_is_red"
    commit(repo, {"state": "green\n"})
    assert team.run().ok and len(starts(red)) == 6 and states(team)["e"] == ("landed", 2)


def test_a_task_that_is_added_later_starts_and_its_fix_lets_the_rest_land(red, team):
    team.add_task("*: work state still", id="a", allow=["state"])
    team.add_task("*: work b", id="b")
    with raises(3, "main_is_red"):
        team.run(workers=1)
    team.drop_task("a")
    team.add_task("*: work state green", id="fix", allow=["state"])
    assert team.run(workers=1).ok and starts(red) == ["run-a-1", "run-fix-1", "run-b-1"]


def test_a_run_notices_that_someone_has_fixed_main(red, team, repo):
    team.add_task("*: work a", id="a")
    team.add_task("*: wait_for go; work b", id="b")
    team.add_task("*: work c", id="c", after=["a"])
    with process("agenthome", "run", cwd=repo) as child:
        eventually(lambda: "is red" in str(team.task("a").reason), 60)
        commit(repo, {"state": "green\n"})
        eventually(lambda: team.task("c").state == "landed", 60)
        (red / "go").touch()
        assert child.wait(60) == 0


def test_a_cause_outside_the_repo_is_looked_at_again_by_the_next_run(workers, team, tmp_path):
    workers(f"land.check = 'test -e {tmp_path}/up'")
    team.add_task("*: work a", id="a")
    team.add_task("*: work b", id="b")
    with raises(3, "main_is_red"):
        team.run(workers=1)
    team.drop_task("a")
    (tmp_path / "up").touch()
    assert team.run().ok


def test_tasks_that_each_fix_a_part_of_main_land_together(workers, team):
    workers("land.check = 'test -e a -a -e b'")
    team.add_task("*: work a", id="a")
    red = "until grep -qs main_is_red $(git rev-parse --git-common-dir)/agenthome/events.jsonl"
    team.add_task(f"*: {red}; do sleep 0.2; done; work b", id="b")
    assert team.run(attempts=1).ok


def test_a_task_whose_own_check_is_the_projects_is_not_blamed_either(red, team, repo):
    team.add_task("*: work a", id="a", checks=["grep green state && test ! -e broken"])
    with raises(3, "main_is_red"):
        team.run(attempts=2)
    commit(repo, {"state": "green\n"})
    assert team.run(attempts=2).ok and states(team) == {"a": ("landed", 1)}


def test_excused_work_is_kept_on_its_last_try(red, team, repo):
    check = "grep green state && test ! -e broken"
    team.add_task("1: exit 1\n2: exit 2\n*: work a", id="a", checks=[check])
    team.add_task("*: work b", id="b", checks=[check])
    with raises(3, "main_is_red"):
        team.run()
    assert all(task.state == "queued" for task in team.tasks())
    assert len(team.agents()) == 2
    commit(repo, {"state": "green\n"})
    assert team.run().ok and "run-a-4" not in starts(red)


def test_the_suggested_fix_is_blamed_until_main_is_green(red, team, repo):
    team.add_task("*: work a", id="a")
    with raises(3, "main_is_red"):
        team.run()
    _, *words = shlex.split(team.report().needs[0].commands[0].partition(" && agenthome")[0])
    words[3] += "\n1: work state almost\n2: work state green"
    cli(repo, *words)
    assert team.run().ok and sorted(states(team).values()) == [("landed", 1), ("landed", 2)]


def test_the_first_tests_of_a_project_are_their_workers_to_fix(workers, team):
    failing = "test -e code || { echo FAILED tests/t.py::test_t; exit 1; }"
    workers(f"land.check = 'test -e t || {{ echo no tests ran; exit 5; }}; {failing}'")
    team.add_task("1: work t\n2: work code", id="a")
    team.add_task("*: work b", id="b", after=["a"])
    assert team.run().ok and states(team) == {"a": ("landed", 2), "b": ("landed", 1)}


def test_a_service_that_goes_down_after_main_was_found_green(workers, team, tmp_path):
    down = tmp_path / "down"
    workers(f"land.check = 'test ! -e broken -a ! -e {down} || {{ ls broken {down}; exit 1; }}'")
    team.add_task("*: work broken", id="x")
    team.run(attempts=1)
    team.drop_task("x")
    down.touch()
    for name in "abc":
        team.add_task(f"*: work {name}", id=name)
    with raises(3, "same_failure"):
        team.run()
    down.unlink()
    assert team.run(attempts=1).ok


def test_a_check_that_writes_what_it_missed_is_not_flaky(workers, team, repo):
    workers()
    team.add_task("*: work a", id="a", checks=["test -e a.snap || { cp a a.snap; exit 1; }"])
    assert not team.run(attempts=2).ok and not (repo / "a").exists()


def test_flaky_checks_are_run_again_and_reported(workers, team, repo, tmp_path):
    once = "! mkdir {}/once-{} || {{ echo FAILED tests/x.py::test_{}; exit 1; }}"
    log = workers(f"land.check = '{once.format(tmp_path, 1, 'port')}'")
    team.add_task("*: work a", id="a", checks=[once.format(tmp_path, 2, "time")])
    shown = cli(repo, "run", "--attempts", "1").stdout
    assert starts(log) == ["run-a-1"] and shown.count("Flaky in a") == 2
    task_check, land_check = team.task("a").flaky
    assert "tests/x.py::test_time" in task_check and "tests/x.py::test_port" in land_check


@pytest.mark.parametrize("number", [1, 3])
@pytest.mark.parametrize(
    ("goal", "check"),
    [
        ('test -e $LOG/ok || { echo "$AGENTHOME_NAME: no model (req_$$$$)"; exit 2; }', "true"),
        ("test -e $LOG/ok || exit 0", "true"),
        (":", "{}/tool"),
    ],
)
def test_tasks_that_fail_in_the_same_way_stop_the_run(workers, team, goal, check, number):
    log = workers()
    for name in "abcdef":
        team.add_task(f"*: {goal}; work {name}", id=name, checks=[f"{check.format(log)} {name}"])
    with raises(3, "same_failure", "failed in the same way"):
        team.run(workers=number, attempts=2)
    assert not any(name.startswith(("run-e", "run-f")) for name in starts(log))
    assert all(task.state == "queued" and task.attempts <= 1 for task in team.tasks())
    assert "same way" in team.report().needs[0].what
    (log / "ok").touch()
    script(log / "tool", "")
    assert team.run(attempts=1).ok


def test_alike_failures_are_the_tasks_own_if_other_work_passes_after_them(workers, team):
    workers()
    for name in "ab":
        team.add_task(f"1: exit 1\n*: work {name}", id=name)
    failed = "$(grep -c '\"failed\"' $(git rev-parse --git-common-dir)/agenthome/events.jsonl)"
    team.add_task(f"*: until [ {failed} = 2 ]; do sleep 0.2; done; sleep 1; work c", id="c")
    assert team.run().ok and sorted(tries for _, tries in states(team).values()) == [1, 1, 2]


def test_a_worker_keeps_its_draft_when_another_task_has_failed_in_the_same_way(workers, team, repo):
    log = workers()
    fail = "test -e $LOG/ok || { echo out of disk; exit 1; }"
    team.add_task(f"*: {fail}; work a", id="a")
    failed = "grep -q '\"failed\"' $(git rev-parse --git-common-dir)/agenthome/events.jsonl"
    draft = f"test -e $LOG/ok || save draft; until {failed}; do sleep 0.2; done"
    team.add_task(f"*: {draft}; {fail}; work b", id="b")
    with raises(3, "same_failure"):
        team.run(attempts=1, timeout=90.5, workers=2)
    again = "agenthome run --workers 2 --attempts 1 --timeout 90.5"
    assert team.report().needs[0].commands == (again,)
    (log / "ok").touch()
    assert team.run(attempts=1).ok and (repo / "draft").exists()


def test_tasks_that_are_at_fault_in_the_same_way_stop_only_one_run(workers, team):
    workers()
    for name in "ab":
        team.add_task(f"*: work {name}", id=name, checks=[f"echo no tests ran; false {name}"])
    team.add_task("*: work c", id="c")
    with raises(3, "same_failure"):
        team.run(workers=1, attempts=2)
    team.run(workers=1, attempts=2)
    assert [task.state for task in team.tasks()] == ["abandoned", "abandoned", "landed"]


def test_tests_whose_names_differ_by_a_number_are_not_alike(workers, team):
    workers()
    for status in (404, 500):
        check = f"echo FAILED tests/x.py::test_{status}; false"
        team.add_task(f"*: work {status}", id=f"t{status}", checks=[check])
    assert not team.run(attempts=1).ok
    assert {task.state for task in team.tasks()} == {"abandoned"}
