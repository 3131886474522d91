import json
import os
import shutil
from contextlib import suppress

import psutil
import pytest
from helpers import (
    cli,
    cli_json,
    cli_process,
    commit,
    configure,
    eventually,
    is_alive,
    make_repo,
    need,
    path_without,
    process,
    raises,
    run,
    said,
    script,
    sh,
    write,
)

from agenthome import Team
from agenthome.agents import up

RUNTIME = """
printf '%s\\n' "$0" "$@" > scratch/argv; env > scratch/env
echo "hello from $AGENTHOME_NAME in $PWD"
if [ -e scratch/crash ]; then echo boom; exit 3; fi
trap 'echo last words > scratch/farewell; exit' TERM HUP
(setsid sleep 600 & echo $! > scratch/daemon)
env -i sleep 600 & echo $! > scratch/child
echo $$ > scratch/pid
while :; do sleep 0.1; done # `wait` would end it if its child were signalled first.
"""


@pytest.fixture(autouse=True)
def runtime(repo, tmp_path, monkeypatch):
    need("tmux")
    monkeypatch.setattr(up, "_EARLY_FAILURE_SECONDS", 0)
    program = script(tmp_path / "bin/agent", RUNTIME)
    configure(
        repo, f"runtime = 'mine'\n[runtimes.mine]\ncommand = ['{program}', '$(x); #{{y}}', ';']"
    )
    yield program
    Team.open(repo).down()


@pytest.fixture
def notices_crashes(runtime, monkeypatch):
    """Have `up` wait for an early exit again."""
    monkeypatch.setattr(up, "_EARLY_FAILURE_SECONDS", 1)


def pids(agent):
    eventually((agent.home / "scratch/pid").exists)
    return [int((agent.home / "scratch" / name).read_text()) for name in ("pid", "child", "daemon")]


def alive(numbers):
    return [is_alive(n) for n in numbers]


def windows():
    return sorted(run(".", "tmux", "list-windows", "-a", "-F", "#W", status=None).stdout.split())


def test_create_start_leaves_a_team_at_work(team, repo):
    agents = json.loads(cli_process(repo, "team", "create", "--start", "--json").stdout)["agents"]
    assert all(agent["running"] for agent in agents)
    assert windows() == ["coordinator", "developer-1", "developer-2", "reviewer"]
    assert len(run(".", "tmux", "list-sessions").stdout.splitlines()) == 1
    assert (
        f"hello from reviewer in {agents[3]['home']}"
        in cli(repo, "team", "logs", "reviewer").stdout
    )


def test_up_again_starts_nothing(team, ana):
    assert team.up(dry_run=True)[0].steps and windows() == []
    team.up()
    first = pids(ana)
    assert [(agent.running, agent.steps) for agent in team.up()] == [(True, ())]
    assert pids(ana) == first and windows() == ["ana"]
    assert (ana.home / "scratch/argv").read_text().splitlines()[1:] == ["$(x); #{y}", ";"]


def test_a_crashed_runtime_shows_its_last_output(team, repo, ana, notices_crashes):
    write(ana.home, {"scratch/crash": ""})
    assert "boom" in cli(repo, "team", "up", status=4).stderr
    assert not team.agents()[0].running and "boom" in team.logs("ana")
    (ana.home / "scratch/crash").unlink()
    assert team.up()[0].running and windows() == ["ana"]


def test_down_stops_one_tree_and_nothing_else(team):
    a1, a10 = team.add_many(["a1", "a10"], start=True)
    first, tenth = pids(a1), pids(a10)
    with process("sleep", "60", cwd=a1.worktree) as bystander:
        for _ in range(2):
            assert not team.down(["a1"])[0].running
        assert bystander.poll() is None
    assert (alive(first), alive(tenth)) == ([False] * 3, [True] * 3)
    assert windows() == ["a10"] and a1.worktree.exists()
    assert "hello from a1 " in team.logs("a1")


def test_broken_settings_do_not_stop_down(team, repo, events):
    team.add("ana", runtime="shell", start=True)
    write(repo, {"agenthome.toml": "[hooks"})
    assert not team.down()[0].running and "agenthome.toml" in said(events, "warning")


def test_a_forced_retire_stops_the_agent_before_it_saves(team):
    ana = team.add("ana", start=True)
    started = pids(ana)
    with raises(3, "in_use", "team down ana"):
        team.retire("ana")
    team.retire("ana", force=True)
    assert alive(started) == [False] * 3 and windows() == []
    assert not team.restore("ana").running
    assert (ana.home / "scratch/farewell").read_text() == "last words\n"


def test_running_comes_from_the_process(team, repo):
    ana = team.add("ana", start=True)
    run(".", "tmux", "rename-window", "other")
    assert team.agents()[0].running
    team.down()
    run(".", "tmux", "new-session", "-d", "-n", "ana", "sleep 60")
    # As after a reboot: the ids on record now belong to someone else's pane and process.
    (record,) = repo.glob(".git/agenthome/state/*/launch.json")
    launch = json.loads(record.read_text())
    launch["process"]["pid"] = int(run(".", "tmux", "display", "-p", "#{pane_pid}").stdout)
    record.write_text(json.dumps(launch))
    assert not team.agents()[0].running
    team.down()
    assert windows() == ["ana"] and alive([launch["process"]["pid"]]) == [True]
    assert team.up([ana.name])[0].running


def test_the_environment_is_neither_the_servers_nor_in_argv(team, ana, monkeypatch):
    run(".", "tmux", "new-session", "-d", "sleep 60", env={**os.environ, "STALE": "1"})
    monkeypatch.setenv("HTTPS_PROXY", "proxy-password")
    team.up()
    pids(ana)
    env = (ana.home / "scratch/env").read_text()
    assert "HTTPS_PROXY=proxy-password" in env and "STALE" not in env
    commands = run(".", "tmux", "list-panes", "-a", "-F", "#{pane_start_command}").stdout
    assert "pane_entry" in commands and "proxy-password" not in commands
    assert not (ana.home / ".agenthome/launch.json").exists()


def test_the_first_prompt_names_the_task_by_its_full_path(team, ana):
    team.assign("ana", "Do it")
    team.up()
    pids(ana)
    prompt = (ana.home / "scratch/argv").read_text().splitlines()[-1]
    assert prompt == f"Read {ana.home}/TASK.md and do what it says."


def test_up_starts_those_that_it_can_and_names_the_rest(team, repo, notices_crashes):
    _, bob, cy = team.add_many(["ana", "bob", "cy"])
    sh(bob.worktree, "git switch -c side")
    write(cy.home, {"scratch/crash": ""})
    answer = cli_json(repo, "team", "up", status=3)
    assert [(agent["name"], agent["running"]) for agent in answer["agents"]] == [("ana", True)]
    failures = [(failure["agent"], failure["code"]) for failure in answer["not_started"]]
    assert failures == [("bob", "off_branch"), ("cy", "runtime_exited")]
    assert answer["error"]["message"].startswith("cannot start bob, cy: ")


def test_an_exit_at_once_is_an_error_though_an_earlier_run_delivered(team, ana, notices_crashes):
    team.assign("ana", "Do it")
    Team.open(ana.home).done()
    write(ana.home, {"scratch/crash": ""})
    with raises(4, "runtime_exited", "status 3"):
        team.up()


def test_a_reviewer_on_a_detached_head_is_not_broken(team, repo, ana):
    rex = team.add("rex", "reviewer")
    commit(ana.worktree, {"src/app.py": "ana's"})
    commit(repo, {"src/app.py": "main's"})
    sh(rex.worktree, "git switch --detach ana")
    assert team.doctor().ok and team.up(["rex"])[0].running
    assert [conflict.between for conflict in team.conflicts()] == [("ana", "main")]
    commit(rex.worktree, {"loose": "on no branch"})
    assert [problem.code for problem in team.doctor().problems] == ["off_branch"]


@pytest.mark.slow
def test_resume_starts_only_those_that_were_interrupted(team, notices_crashes):
    ana, _, cy, _ = team.add_many(["ana", "bob", "cy", "di"])
    write(cy.home, {"scratch/crash": ""})
    with raises(4, "runtime_exited"):
        team.up(["ana", "bob", "cy"])
    team.down(["bob"])
    eventually(lambda: any("hello from ana" in log.read_text() for log in logs_on_disk(ana)))
    supervisor = psutil.Process(pids(ana)[0]).parent()
    for victim in (supervisor, *supervisor.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            victim.kill()
    run(".", "tmux", "kill-server")
    assert team.agents()[0].activity_detail == "it was interrupted"
    assert "hello from ana" in team.logs("ana")
    team.assign("ana", "A task from after the reboot")
    write(ana.home, {"scratch/crash": ""})
    with raises(4, "runtime_exited"):
        team.up(resume=True)
    (ana.home / "scratch/crash").unlink()
    assert [agent.name for agent in team.up(resume=True)] == ["ana"]


def logs_on_disk(agent):
    return agent.home.parents[1].glob("project/.git/agenthome/state/*/logs/window.log")


def test_a_command_of_the_users_own_cannot_run_headless(team, ana):
    team.assign("ana", "Do it")
    with raises(2, "no_headless_mode", "without --headless"):
        team.up(headless=True)


def test_a_shell_in_an_oddly_named_repo(tmp_path):
    team = Team.open(make_repo(tmp_path / "a.b: #{x} $y 'z';"))
    ana = team.add("ana", runtime="shell", start=True)
    eventually(lambda: team.logs("ana").strip())  # Its prompt.
    run(".", "tmux", "send-keys", "agenthome whoami", "Enter")
    eventually(lambda: "ana (developer)" in team.logs("ana"))
    assert ana.running and not team.down()[0].running


@pytest.mark.parametrize(
    ("damage", "code"),
    [
        ("mv ../ana ../moved", "home_moved"),
        ("git -C worktree switch -c side", "off_branch"),
        ("rm -r .git", "fence_missing"),
        ("rm worktree/.git", "worktree_not_ours"),
        ("rm ../../project/.git/agenthome/guard/config", "guard_missing"),
    ],
)
def test_up_verifies_first(team, ana, damage, code):
    sh(ana.home, damage)
    with raises(3, code):
        team.up()
    assert windows() == []


def test_up_refuses_a_copied_home(ana, tmp_path):
    shutil.copytree(ana.home, tmp_path / "copy", symlinks=True)
    with raises(3, "home_copied"):
        Team.open(tmp_path / "copy").up(["ana"])


def test_a_missing_tmux_or_runtime_makes_nothing(team, runtime, tmp_path, monkeypatch):
    runtime.unlink()
    with raises(2, "runtime_missing", str(runtime)):
        team.add("ana", start=True)
    monkeypatch.setenv("PATH", path_without(tmp_path, "tmux"))
    with raises(2, "tmux_missing"):
        team.add("ana", runtime="shell", start=True)
    assert team.agents() == []


def test_attach_shows_the_agents_window(team, repo):
    team.add_many(["ana", "bob"], start=True)
    assert "terminal" in cli_process(repo, "team", "up", "--attach", status=2).stderr
    run(repo, "tmux", "new-session", "-d", "env -u TMUX agenthome team up bob --attach")
    eventually(lambda: run(repo, "tmux", "list-clients", "-F", "#W").stdout == "bob\n")


@pytest.mark.slow
@pytest.mark.parametrize("words", ["database is locked", "Error: Failed query: CREATE TABLE"])
def test_an_opencode_that_loses_the_race_for_its_database_is_started_again(
    team, repo, tmp_path, words, notices_crashes
):
    locked_once = f"mkdir {tmp_path}/tried && echo '{words}' >&2 && exit 1"
    started = """echo '{"type": "step_start", "sessionID": "s"}'"""
    program = script(tmp_path / "opencode", f"{locked_once}\n{started}\nexec sleep 60")
    configure(repo, f"runtimes.opencode = {{command = ['{program}'], start_in = 'worktree'}}")
    team.add("ana", runtime="opencode")
    team.assign("ana", "x")
    assert team.up(["ana"], headless=True)[0].activity == "working"
