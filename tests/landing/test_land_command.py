"""`land` waits for the work, commits what is left, and retires the agent."""

import os
import pty
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import (
    assert_only,
    cli,
    cli_json,
    cli_process,
    commit,
    configure,
    deliver,
    eventually,
    git,
    listed,
    need,
    process,
    raises,
    script,
    write,
)
from victim import killed_at

from agenthome import Team

WORK = "echo x > a; git add a; git commit -qm a"


@pytest.fixture
def start(team, repo, tmp_path):
    """Starts an agent with `new`, whose runtime is a shell script."""
    need("tmux")

    def new(text, name="ana"):
        worker = script(tmp_path / "worker", f'cd "$AGENTHOME_WORKTREE"; {text}')
        configure(repo, f"runtime = 'sh'\nruntimes.sh.command = ['{worker}']")
        return team.new("Add a", name=name)

    return new


def in_terminal(cwd, *args, typed=""):
    ours, theirs = pty.openpty()
    os.write(ours, typed.encode())
    argv = (sys.executable, "-m", "agenthome", *args)
    done = subprocess.run(argv, cwd=cwd, stdin=theirs, stdout=subprocess.PIPE, stderr=theirs)
    os.close(theirs)
    os.close(ours)
    return done.returncode


def test_new_and_land_leave_nothing_but_the_work(team, repo, start, tmp_path):
    gate = f"until [ -e {tmp_path}/go ]; do sleep 0.1; done"
    start(f"{gate}; {WORK}; agenthome task done; exec sleep 600")
    with raises(1, "task_failed", "--wait"):
        team.land("ana")
    (tmp_path / "go").touch()
    landed = cli_json(repo, "land", "ana", "--wait")
    assert (landed["paths"], landed["retired"]) == (["a"], True)
    assert_only(repo)
    assert [task.state for task in team.tasks()] == ["landed"]
    again = cli_json(repo, "land", "ana", "--wait")
    assert (again["before"], again["after"], again["retired"]) == (*[landed["after"]] * 2, True)


def test_keep_and_a_dry_run_retire_nobody(team, start):
    start(f"{WORK}; agenthome task done")
    assert team.land("ana", wait=True, dry_run=True).retired
    assert not team.land("ana", keep=True).retired and listed(team, "ana").task == "landed"


def test_an_agent_with_only_a_report_stays(team, start):
    start('echo found > "$AGENTHOME_HOME/reports/a.md"; agenthome task done')
    assert not team.land("ana", wait=True).retired


@pytest.mark.parametrize(
    ("text", "code"),
    [("sleep 2", "stopped"), ("agenthome task block --reason why", "blocked"), ("cat", "timeout")],
)
def test_a_wait_ends_without_a_delivery(team, start, text, code):
    start(text)
    with raises(1, code):
        team.land("ana", wait=True, timeout=0 if code == "timeout" else 60)


def test_ctrl_c_says_how_to_go_on(team, repo, ana, tmp_path):
    configure(repo, f"land.check = 'mkdir {tmp_path}/once || exit 0; sleep 600'")
    deliver(team, "ana", {"a": "x"}, "Add a")
    argv = (sys.executable, "-m", "agenthome", "land", "ana")
    with process(*argv, cwd=repo, stderr=subprocess.PIPE, text=True) as child:
        eventually((tmp_path / "once").exists)
        child.send_signal(signal.SIGINT)
        assert child.wait() == 130 and "Run the same command" in child.stderr.read()
    assert team.land("ana").paths == ("a",)


def test_a_person_needs_no_signal_from_an_agent_at_rest(team, repo, start):
    cora = team.add("cora", "coordinator")
    start(WORK)
    eventually(lambda: not listed(team, "ana").running)
    with raises(1, "task_failed", "signal"):
        Team.open(cora.home).land("ana")
    assert team.land("ana", wait=True).retired


def test_a_wait_does_not_land_what_a_crash_has_left(team, repo, start):
    start(f"{WORK}; sleep 2; exit 3")
    with raises(1, "stopped", "To land it as it is"):
        team.land("ana", wait=True)
    assert team.land("ana").paths == ("a",)


def test_two_lands_at_once_both_succeed(team, repo, ana):
    configure(repo, "land.check = 'sleep 1'")
    deliver(team, "ana", {"a": "x"}, "Add a")
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: cli_process(repo, "land", "ana", "--retire"), range(2)))
    assert_only(repo)


def test_edits_from_before_an_adoption_stay_the_persons(team, repo, tmp_path):
    git(repo, "worktree", "add", "-q", "-b", "mine", tmp_path / "mine")
    write(tmp_path / "mine", {"a": "x"})
    team.land(team.adopt(tmp_path / "mine").name, commit=True)
    assert git(repo, "log", "-1", "--format=%an") == "Lead"


def test_without_a_signal_the_checks_still_decide(team, ana):
    team.assign("ana", "Add b", checks=["test -e b"])
    commit(ana.worktree, {"a": "x"})
    with raises(1, "task_failed", "test -e b"):
        team.land("ana")
    commit(ana.worktree, {"b": "x"})
    Team.open(ana.home).block("Is this right?")
    with raises(1, "task_failed", "signal"):
        team.land("ana")


def test_commit_takes_what_is_staged_edited_and_new(team, repo, ana):
    task = team.assign("ana", "Tidy up")
    write(ana.worktree, {"src/app.py": "edited", "-new $(file)": "x", "debug.log": "ignored"})
    git(ana.worktree, "mv", "README.md", "README")
    (ana.worktree / "src/lib.py").unlink()
    with raises(3, "uncommitted", "--commit"):
        team.land("ana")
    paths = team.land("ana", commit=True).paths
    assert paths == ("-new $(file)", "README", "README.md", "src/app.py", "src/lib.py")
    assert git(repo, "log", "-1", "--format=%an: %B") == f"ana: Tidy up\n\nTask: {task.id}"


def test_commit_stages_no_secret_and_runs_the_projects_hook(team, repo, ana):
    team.set_secret("ana", "KEY", "a-long-secret-value")
    write(ana.worktree, {"config": "a-long-secret-value"})
    with raises(1, "lease_broken"):
        team.land("ana", commit=True)
    git(repo, "cat-file", "-e", git(ana.worktree, "hash-object", "config"), status=1)
    write(ana.worktree, {"config": "harmless"})
    script(repo / ".git/hooks/pre-commit", "echo not today; exit 1")
    with raises(4, "git_failed", "not today"):
        team.land("ana", commit=True)


def test_a_terminal_is_asked_about_uncommitted_work(team, repo, ana):
    bob = team.add("bob")
    write(ana.worktree, {"a": "x"})
    write(bob.worktree, {"b": "x"})
    assert in_terminal(repo, "land", "ana", typed="n\n") == 3
    assert in_terminal(repo, "land", "ana", "bob", typed="n\ny\n") == 1
    assert (repo / "b").exists() and not (repo / "a").exists()
    assert in_terminal(ana.worktree, "land", "ana", typed="y\n") == 0 and (repo / "a").exists()


def test_a_person_in_the_worktree_needs_no_name(team, repo, ana):
    commit(ana.worktree, {"a": "x"})
    cli(repo, "land", status=2)
    cli(ana.worktree, "land", status=3, env={**os.environ, "CLAUDECODE": "1"})
    cli(repo, "exec", "ana", "--", "agenthome", "land", status=3)
    assert "Retired ana" in cli(ana.worktree / "src", "land", "--retire", input="").stdout
    assert_only(repo)


def test_a_batch_retires_those_that_landed(team, repo, ana):
    team.add("bob")
    deliver(team, "ana", {"a": "ana"}, "Add a")
    deliver(team, "bob", {"a": "bob"}, "Add a too")
    assert team.land_many(["ana", "bob"], retire=True).retired == ("ana",)
    assert team.land_many(["ana", "bob"], retire=True).landed == ("ana",)
    assert_only(repo, "bob")


@pytest.mark.slow
def test_a_land_that_is_killed_anywhere_is_finished_by_the_next(team, repo):
    boundary = 0
    while boundary := boundary + 1:
        name = f"a{boundary}"
        team.add(name)
        deliver(team, name, {name: "x"}, "Add a file")
        was_killed = killed_at(repo, boundary, "land", name, "retire", "squash")
        assert team.land(name, retire=True, squash=True).retired
        assert git(repo, "rev-list", "--count", "main") == str(boundary + 1)
        assert_only(repo)
        if not was_killed:
            break
    assert boundary > 8 and {task.state for task in team.tasks()} == {"landed"}


def test_a_task_that_changes_no_file_shows_its_answer(team, repo, ana):
    team.assign("ana", "Explain it")
    write(ana.home, {"reports/answer.md": "Like this."})
    cli(ana.worktree, "task", "done", "--note", "See reports/answer.md")
    shown = cli(repo, "land", "ana").stderr
    assert "See reports/answer.md" in shown and str(ana.home / "reports") in shown


def test_a_trial_commits_nothing_and_says_so(team, repo, ana):
    write(ana.worktree, {"a": "x"})
    with raises(3, "uncommitted", "A trial commits nothing"):
        team.land("ana", commit=True, dry_run=True)
