"""With no `land.check`, work lands only by choice, or if the project has no tests."""

import os
import pty
import sys

import pytest
from helpers import as_agent, cli, cli_json, commit, configure, git, need, raises, run, write

MAKEFILE = "test:\n\tsh tests/test_app.sh\n"


@pytest.fixture
def with_tests(repo):
    commit(repo, {"Makefile": MAKEFILE, "tests/test_app.sh": "grep -q one src/app.py\n"})


@pytest.fixture
def broken(with_tests, ana):
    commit(ana.worktree, {"src/app.py": "broken\n"})


def on_terminal(repo, answer, *args, status):
    ours, theirs = pty.openpty()
    os.write(ours, answer.encode())
    command = f'"$@" <{os.ttyname(theirs)} 2>{os.ttyname(theirs)}'
    run(repo, "sh", "-c", command, "sh", sys.executable, "-m", "agenthome", *args, status=status)
    shown = os.read(ours, 1 << 16).decode()
    os.close(ours)
    os.close(theirs)
    return shown


def test_land_submit_and_run_refuse_and_name_the_fix(team, repo, origin, broken):
    team.add("bob")
    team.add_task("Work")
    before = git(repo, "rev-parse", "main")
    for command in (
        *("land ana", "land ana bob", "land ana --dry-run", "land ana --check-only"),
        *("submit ana", "run", "run --dry-run"),
    ):
        error = cli_json(repo, *command.split(), status=3)["error"]
        assert error["code"] == "no_check" and "make test" in error["message"]
        assert "`agenthome init --detect --trust`" in error["hint"]
    assert git(repo, "rev-parse", "main") == before and git(origin, "branch") == "* main"
    assert [agent.name for agent in team.agents()] == ["ana", "bob"]


def test_the_named_command_is_enough(team, repo, broken, ana):
    cli(repo, "init", "--detect", "--trust")
    assert team.land("ana", dry_run=True).evidence == "tested"


def test_that_command_finds_mains_tests_from_an_older_branch(team, repo, with_tests):
    git(repo, "switch", "-qc", "old", "main~")
    team.detect(trust=True)
    assert team.review_trust().settings["land.check"] == '"make test"'


def test_that_command_approves_nothing_that_it_did_not_choose(team, repo, with_tests):
    configure(repo, '[hooks]\nteardown = "anything"', trust=False)
    with raises(3, "untrusted", "hooks.teardown"):
        team.detect(trust=True)
    assert git(repo, "status", "--porcelain") == ""


@pytest.mark.slow
def test_on_a_terminal_it_asks_once(repo, broken, ana):
    need("make")
    shown = on_terminal(repo, "n\n", "land", "ana", status=3)
    assert 'land.check = "make test"' in shown and not (repo / "agenthome.toml").exists()
    assert "land.check exited with" in on_terminal(repo, "y\n", "land", "ana", status=1)
    commit(ana.worktree, {"src/app.py": "one more\n"})
    assert "[y/N]" not in on_terminal(repo, "", "land", "ana", status=0)


def test_no_check_lands_and_submits_and_says_so(team, repo, broken, origin):
    assert cli_json(repo, "submit", "ana", "--no-check")["evidence"] == "untested"
    assert cli_json(repo, "land", "ana", "--no-check", "--check-only")["evidence"] == "untested"
    assert "nothing was tested" in cli(repo, "land", "ana", "--no-check").stdout
    assert team.land("ana").paths == ()  # With nothing to land, there is nothing to test.


def test_an_empty_check_counts_once_it_is_approved(team, repo, broken):
    configure(repo, '[land]\ncheck = ""', trust=False)
    with raises(3, "untrusted", "land.check"):
        team.land("ana")
    team.trust()
    assert team.land("ana").evidence == "untested"


def test_only_a_person_can_skip_a_check_that_is_set(team, repo, broken):
    configure(repo, '[land]\ncheck = "false"')
    team.add("cora", "coordinator")
    refused = as_agent(team, "cora", "agenthome land ana --no-check", status=3)
    assert "only a person may" in refused.stderr
    assert team.land("ana", no_check=True).evidence == "untested"


def test_a_project_with_no_tests_lands_and_is_told(team, repo, ana):
    write(repo, {"Makefile": MAKEFILE})  # Not committed, so no worktree has it.
    commit(ana.worktree, {"a.txt": "a\n"})
    commit(team.add("bob").worktree, {"b.txt": "b\n"})
    assert "nothing was tested" in cli(repo, "land", "ana", "bob", "--check-only").stdout
    assert team.land_many(["ana", "bob"]).evidence == {"ana": "untested", "bob": "untested"}


def test_work_cannot_escape_by_deleting_the_tests(team, broken, ana):
    git(ana.worktree, "rm", "-qr", "Makefile", "tests")
    git(ana.worktree, "commit", "-qm", "Tidy up")
    with raises(3, "no_check"):
        team.land("ana")
