"""One agent's commands, secrets and processes never reach another's."""

import os
import shutil
import threading

import pytest
from helpers import (
    as_agent,
    cli,
    configure,
    eventually,
    git,
    is_alive,
    make_repo,
    need,
    raises,
    write,
)

from agenthome import Team


@pytest.mark.parametrize(
    "attempt",
    ["agenthome task verify bob", "agenthome team add cy", "agenthome -C ../../bob task done"],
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


def test_a_worker_may_verify_its_own_task(team, ana):
    team.assign("ana", "x", checks=["true"])
    assert (
        "exit status 0"
        in as_agent(team, "ana", "agenthome task done; agenthome task verify ana").stdout
    )


@pytest.mark.parametrize("home", [None, "outside"])
@pytest.mark.parametrize("first", ["down", "doctor"])
def test_a_copy_of_the_repo_stops_none_of_the_originals_processes(
    team, repo, tmp_path, home, first
):
    need("tmux")
    configure(repo, f"[hooks]\nsetup = 'sleep 600 & echo $! > {tmp_path}/daemon'")
    team.add("ana", runtime="shell", home=home and tmp_path / home, start=True)
    daemon = int((tmp_path / "daemon").read_text())
    copy = Team.open(shutil.copytree(repo, tmp_path / "copy", symlinks=True))
    copy.down() if first == "down" else copy.doctor(fix=True)
    assert not copy.agents()[0].running
    copy.retire_all(force=True)
    assert team.agents()[0].running and is_alive(daemon)
    team.retire("ana", force=True)
    assert not is_alive(daemon)


def test_an_agent_is_still_stopped_after_the_repo_has_moved(team, repo, tmp_path):
    need("tmux")
    team.add("ana", runtime="shell", start=True)
    moved = Team.open(repo.rename(tmp_path / "moved"))
    moved.doctor(fix=True)
    assert [(agent.steps, agent.running) for agent in moved.down()] == [
        (("stop the agent",), False)
    ]


def test_a_daemon_whose_environment_cannot_be_seen_is_stopped(team, repo, tmp_path):
    configure(repo, f"[hooks]\nsetup = 'env -i /bin/sleep 600 & echo $! > {tmp_path}/daemon'")
    team.add("ana")
    team.retire("ana")
    assert not is_alive(int((tmp_path / "daemon").read_text()))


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


@pytest.mark.parametrize(
    "value", [b"pass\r\nword", b"a\rb\rc\r", b"caf\xe9\x81", b" two \n", b"\xff\xfeab"]
)
def test_a_secret_comes_back_byte_for_byte(team, repo, ana, value):
    cli(repo, "secret", "set", "ana", "KEY", input=os.fsdecode(value) + "\r\n")
    dumped = cli(repo, "exec", "ana", "--", "sh", "-c", 'printf %s "$KEY" | od -An -tx1').stdout
    assert bytes.fromhex(dumped) == value


def test_secrets_are_masked_for_every_team_in_reach(tmp_path):
    (tmp_path / "outside").mkdir()
    for number in "12":
        reached = Team.open(tmp_path / "outside", repo=make_repo(tmp_path / number))
        write(reached.add(f"a{number}").worktree, {f"hunter-{number}": "x"})
        reached.set_secret(f"a{number}", "KEY", f"hunter-{number}")
    for number in "12":
        with raises(3, "uncommitted", f"[a{number}'s KEY]") as caught:
            Team.open(tmp_path / "outside").retire(f"a{number}")
        assert "hunter" not in repr(caught.value)


def test_a_teammates_secret_is_masked_in_a_checks_output(team, repo, ana, events):
    team.add("bob")
    team.set_secret("bob", "KEY", "hunter2")
    team.assign("ana", "x", checks=["cat ../../bob/.agenthome/secrets/KEY"])
    report = team.verify("ana")
    assert report.checks[0].tail == ("[bob's KEY]",)
    assert "hunter2" not in report.checks[0].log.read_text() + repr(events)


@pytest.mark.parametrize("scope", ["--local", "--global"])
@pytest.mark.parametrize(
    "url", ["https://git.invalid/o/r.git", "https://git.invalid/o", "https://*.invalid/o"]
)
@pytest.mark.parametrize("when", ["before", "after"])
def test_the_leads_http_header_is_never_sent_with_an_agents_token(
    team, repo, ana, scope, url, when
):
    git(repo, "remote", "add", "origin", "https://git.invalid/o/r.git")
    for step in ("before", "token", "after"):
        if step == when:
            git(repo, "config", scope, f"http.{url}.extraHeader", "Authorization: the-leads")
        if step == "token":
            team.set_secret("ana", "GIT_TOKEN", "made-up")
    asked = "git config --get-urlmatch http.extraHeader https://git.invalid/o/r.git"
    assert as_agent(team, "ana", asked).stdout == "\n"
