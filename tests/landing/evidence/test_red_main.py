"""A failed `land.check` may be flaky, or main's own."""

import pytest
from helpers import brief, cli, commit, configure, deliver, git, raises

FAILING = "for t in $(cat *.fail 2>/dev/null); do echo FAILED tests/x.py::$t; bad=1; done"


@pytest.fixture
def runs(repo, tmp_path):
    """The check fails for each test that a `.fail` file names. Returns the commits checked."""
    check = f'git rev-parse HEAD >> {tmp_path}/runs; {FAILING}; test -z "$bad"'
    configure(repo, f"land.check = '{check}'")
    return lambda: (tmp_path / "runs").read_text().split()


def test_a_red_main_is_asked_once_and_no_agent_is_blamed(team, repo, runs):
    commit(repo, {"old.fail": "test_old"})
    ana, _ = team.add_many(["ana", "bo"])
    for name in ("ana", "bo"):
        deliver(team, name, {name: "x"}, "Work")
        with raises(3, "main_is_red", "tests/x.py::test_old"):
            team.land(name)
    assert (
        runs().count(git(repo, "rev-parse", "main")) == 2
    )  # Once, and once more in case of a flake.
    assert {task.state for task in team.tasks()} == {"verified"} and "failed" not in brief(ana)
    assert "main is red" in cli(repo, "doctor", status=None).stdout
    fixer = team.add("cy")
    git(fixer.worktree, "rm", "old.fail")
    commit(fixer.worktree, {"cy": "x"})
    assert team.land_many(["cy", "ana", "bo"]).ok
    assert "main is red" not in cli(repo, "doctor").stdout


def test_work_that_breaks_a_green_main_is_blamed_by_the_name_of_its_test(team, repo, runs):
    for name in ("ana", "bo"):
        team.add(name)
        deliver(team, name, {"new.fail": f"test_{name}"}, "Work")
        with raises(1, "check_failed", f"tests/x.py::test_{name}"):
            team.land(name)
    assert len(runs()) == 5 and "test_ana" in team.tasks()[0].reason


def test_the_first_tests_of_a_project_are_their_authors_to_fix(team, repo, ana):
    configure(repo, "land.check = 'cat tests && exit 1; exit 5'")
    deliver(team, "ana", {"tests": "FAILED tests/x.py::test_new"}, "Work")
    with raises(1, "check_failed", "test_new"):
        team.land("ana")


def test_a_check_that_passes_the_second_time_lands_and_is_reported(team, repo, tmp_path, ana):
    configure(repo, f"land.check = '! mkdir {tmp_path}/once'")
    commit(ana.worktree, {"a": "x"})
    assert "flaky: land.check exited with status 1" in cli(repo, "land", "ana").stderr
    note = git(repo, "notes", "--ref=agenthome", "show", "main")
    assert "exited with status 1" in note and note.endswith("passed")
