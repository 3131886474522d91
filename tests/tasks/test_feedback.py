"""A failure's reason reaches the agent and the lead."""

import pytest
from helpers import cli, cli_json, commit, configure, need, signal

FAILING = "echo first; echo 'the cause ```'; test -e fixed"


def brief(agent):
    return (agent.home / "TASK.md").read_text()


def deliver(team, ana, **task):
    team.assign("ana", "Do it", **task)
    commit(ana.worktree, {"src/app.py": "ana's"})
    signal(ana)


@pytest.mark.parametrize("command", [("task", "verify"), ("land",)])
def test_a_failed_check_is_in_the_brief_the_list_and_the_error(team, repo, ana, command):
    deliver(team, ana, checks=[FAILING])
    before = brief(ana) + "My own notes.\n"
    (ana.home / "TASK.md").write_text(before)
    for _ in range(2):
        assert cli_json(repo, *command, "ana", status=1)["output"] == "first\nthe cause ```"
    assert brief(ana).startswith(before)
    assert brief(ana).count("````text\nfirst\nthe cause ```\n````") == 1
    assert "exited with status 1: the cause" in " ".join(cli(repo, "status").stdout.split())
    commit(ana.worktree, {"fixed": "yes"})
    signal(ana)
    assert team.verify("ana").ok and brief(ana) == before
    assert team.agents()[0].activity_detail is None


def test_a_failed_land_check_gets_a_report(team, repo, ana):
    configure(repo, f'[land]\ncheck = "! grep -q ana src/app.py || {{ {FAILING}; }}"')
    deliver(team, ana)
    with open(cli_json(repo, "land", "ana", status=1)["report"]) as report:
        assert "first\nthe cause" in report.read() and "first\nthe cause" in brief(ana)
    assert "exited with status 1: the cause" in team.agents()[0].activity_detail


def test_a_verification_before_the_signal_tells_the_agent_nothing(team, ana):
    team.assign("ana", "Do it", checks=[FAILING])
    before = brief(ana)
    assert not team.verify("ana").ok and brief(ana) == before


@pytest.mark.slow
def test_a_running_agent_is_told_once_of_a_conflict(team, repo):
    need("tmux")
    ana = team.add("ana", runtime="shell")
    deliver(team, ana)
    commit(repo, {"src/app.py": "main's"})
    team.up()
    for _ in range(2):
        cli(repo, "land", "ana", status=1)
    (message,) = ana.home.glob("messages/*")
    assert "Your delivery failed" in message.read_text()
    assert "merge main into your branch" in brief(ana)
    team.down()


def test_checks_that_fail_in_silence_give_no_output(team, repo, ana):
    deliver(team, ana, checks=["false", "exit 2"])
    assert cli_json(repo, "land", "ana", status=1)["output"] == ""
