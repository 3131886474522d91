import json
import os
import pty
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import pytest
from helpers import (
    assert_only,
    branches,
    brief,
    cli,
    cli_json,
    cli_process,
    commit,
    eventually,
    git,
    homes_of,
    hooks,
    need,
    path_without,
    process,
    raises,
    run,
    script,
    slow_except,
    write,
)

from agenthome.agents import naming

PROGRAMS = ("claude", "codex", "gemini", "opencode", "pi")


@pytest.fixture
def runtime(tmp_path):
    """The user's runtime, which only stays alive. Returns a function that changes what it does."""
    need("tmux")
    path = script(tmp_path / "runtime", "exec sleep 600")
    settings = f"runtime = 'mine'\n[runtimes.mine]\ncommand = ['{path}']\nstart_in = 'worktree'\n"
    write(os.environ["HOME"], {".config/agenthome/agenthome.toml": settings})
    return lambda text: script(path, text)


def assert_nothing_is_left(repo, team):
    assert_only(repo)
    assert team.tasks() == [] and team.agents(retired=True) == []
    assert list(repo.glob(".git/agenthome/archives/*")) == []
    assert git(repo, "for-each-ref", "refs/agenthome") == ""
    assert run(repo, "tmux", "list-windows", "-a", status=None).stdout == ""


def on_terminal(repo, typed, *args):
    """Returns what the terminal showed."""
    ours, theirs = pty.openpty()
    os.write(ours, typed.encode())
    command = [sys.executable, "-m", "agenthome", *args]
    status = subprocess.run(command, cwd=repo, stdin=theirs, stdout=theirs, stderr=theirs)
    shown = os.read(ours, 1 << 16).decode()
    os.close(ours)
    os.close(theirs)
    assert status.returncode == 0, shown
    return shown


@pytest.mark.parametrize(
    ("prompt", "name"),
    [
        ("Log each retry", "log-each-retry"),
        ("Fix the crash in the parser when it is empty", "fix-the-crash"),
        ("Don't log Straße's café 🎉", "dont-log-strasses-cafe"),
        ("# Speed up\n\nA long story", "speed-up"),
        ("--foo is broken", "foo-is-broken"),
        ("修复 bug 42", "bug-42"),
        ("Исправь вход 🎉", "task"),
        pytest.param("x" * 100_000, "x" * 24, id="long"),
        (None, "agent"),
    ],
)
def test_the_name_comes_from_the_prompt(prompt, name):
    assert list(islice(naming.candidates(prompt), 2)) == [name, f"{name}-2"]


def test_it_adds_assigns_and_starts(repo, team, runtime):
    shown = cli(repo, "new", "Log each retry", "--check", "true", "--allow", "src/").stdout
    assert "agenthome land log-each-retry" in shown and len(shown.splitlines()) == 3
    (agent,), (task,) = team.agents(), team.tasks()
    assert (agent.name, agent.running, agent.task) == ("log-each-retry", True, "assigned")
    assert (task.goal, task.checks, task.allow) == ("Log each retry", ("true",), ("src/",))
    team.retire(agent.name, force=True)
    team.restore(agent.name)
    record = json.loads((repo / ".git/agenthome/agents/log-each-retry.json").read_text())
    assert record["retires_on_land"]


def test_it_does_not_search_a_worktree_that_it_has_just_made(team, runtime, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_TRACE", str(tmp_path / "trace"))
    team.new("Work")
    trace = (tmp_path / "trace").read_text()
    assert "git read-tree" in trace and "-uall --ignore-submodules=none" not in trace


@pytest.mark.parametrize("is_restored", [False, True])
def test_a_later_task_is_refused_over_uncommitted_work(team, runtime, is_restored):
    agent = team.new()
    write(agent.worktree, {"draft": "x"})
    if is_restored:
        team.retire(agent.name, force=True)
        team.restore(agent.name)
    with raises(3, "uncommitted", "draft"):
        team.assign(agent.name, "Work")


def test_a_name_that_is_in_use_is_passed_over(repo, team, runtime):
    team.add("fix")
    team.add("fix-2")
    team.retire("fix-2")
    git(repo, "branch", "fix-3/old")
    git(repo, "tag", "fix-4")
    git(repo, "update-ref", "refs/remotes/origin/fix-5", "HEAD")
    (team.path("fix", home=True).parent / "fix-6").mkdir()
    planned = team.new("Fix!", dry_run=True)
    assert (planned.name, planned.steps[-2:]) == ("fix-7", ("assign the task", "start mine"))
    assert [team.new(prompt, dry_run=True).name for prompt in ("Main", "HEAD")] == [
        "main-2",
        "head-2",
    ]
    assert [agent.name for agent in team.agents()] == ["fix"] and team.tasks() == []


def test_with_a_name_it_can_be_run_again(repo, team, runtime):
    team.new("Do it", name="ana")
    assert team.new("Do it", name="ana").steps == () and len(team.tasks()) == 1
    with raises(3, "agent_exists", "task assign ana"):
        team.new("Do something else", name="ana")
    git(repo, "branch", "release")
    with raises(3, "agent_exists"):
        team.new("Do it", name="ana", base="release")
    assert team.agents()[0].running


def test_any_prompt_stays_text(repo, team, runtime):
    prompt = '--help "it\'s" $(touch made) `touch made`; 修复 🎉 #{pane_id}\n' + "word " * 19_900
    (agent,) = cli_json(repo, "new", prompt)["agents"]
    assert team.tasks()[0].goal == prompt.strip() and prompt.strip() in brief(team.agents()[0])
    assert agent["running"] and not list(repo.parent.rglob("made"))


def test_a_leading_dash_is_text_unless_it_could_be_an_option(repo, runtime):
    for args, goal in (
        (["- the item"], "- the item"),
        (["--name is wrong", "--check", "- x"], "--name is wrong"),
        (["--retries=3 is ignored", "--check=test -e a"], "--retries=3 is ignored"),
        (["--goal", "--foo"], "--foo"),
        (["--", "--foo"], "--foo"),
    ):
        shown = cli(repo, "new", "--dry-run", "--json", *args).stdout
        assert json.loads(shown)["agents"][0]["goal"] == goal
    assert cli_json(repo, "new", "-", "--dry-run", input="Piped")["agents"][0]["name"] == "piped"
    for args in (["--modle"], ["a", "--chek=a b"], ["a", "b"], ["a", "--model"], [" "], []):
        assert cli(repo, "new", *args, status=2).stderr.startswith("error: ")
    assert "put `--` before it" in cli(repo, "new", "--fix", status=2).stderr
    assert_only(repo)


@pytest.mark.parametrize("count", slow_except([3, 20], 3))
def test_many_at_once_give_as_many_agents(repo, team, runtime, count):
    with ThreadPoolExecutor(count) as pool:
        list(pool.map(lambda _: cli_process(repo, "new", "Same"), range(count)))
    agents = team.agents()
    assert len({agent.port for agent in agents if agent.running}) == count
    assert sorted(task.agent for task in team.tasks()) == sorted(agent.name for agent in agents)


def test_it_uses_the_runtime_that_is_installed(tmp_path, monkeypatch, repo, team):
    need("tmux")
    folder = path_without(tmp_path, *PROGRAMS)
    monkeypatch.setenv("PATH", folder)
    with raises(2, "runtime_missing", "team add"):
        team.new("Do it")
    assert "no runtime was found" in cli(repo, "doctor").stderr
    script(tmp_path / folder / "codex", "")
    assert "no runtime was found" not in cli(repo, "doctor").stderr
    assert team.new("Do it", dry_run=True).runtime == "codex"
    script(tmp_path / folder / "pi", "")
    with raises(2, "ambiguous", "codex, pi", "--runtime"):
        team.new("Do it")
    write(repo, {"agenthome.toml": "runtime = 'claude-code'"})
    with raises(2, "runtime_missing", "'claude'"):
        team.new("Do it")
    (repo / "agenthome.toml").unlink()
    script(tmp_path / folder / "claude", "")
    assert team.new("Do it", dry_run=True).runtime == "claude-code"
    (tmp_path / folder / "tmux").unlink()
    with raises(2, "tmux_missing"):
        team.new("Do it")
    assert_only(repo)


def test_a_failed_setup_leaves_nothing(tmp_path, repo, team, runtime):
    hooks(
        repo,
        setup="echo No network | tee made; exit 7",
        identity_delete=f"touch {tmp_path}/deleted",
    )
    shown = cli(repo, "new", "Do it", status=4).stderr
    assert "No network" in shown and "nothing of it is left" in shown and "incomplete" not in shown
    assert_nothing_is_left(repo, team)
    assert (tmp_path / "deleted").exists()


def test_a_runtime_that_exits_leaves_nothing_but_a_borrowed_branch(repo, team, runtime):
    runtime("echo no such model; exit 1")
    git(repo, "checkout", "-qb", "side")
    commit(repo, {"side.txt": "side"})
    git(repo, "checkout", "-q", "main")
    (given := repo.parent / "given").mkdir()
    for options in ({"base": "side", "home": given}, {"branch": "side", "reuse_branch": True}):
        with raises(4, "runtime_exited", "nothing of it is left"):
            team.new("Do it", **options)
        assert branches(repo) == ["main", "side"] and list(given.iterdir()) == []
    git(repo, "branch", "-D", "side")
    assert_nothing_is_left(repo, team)


def test_work_that_it_did_before_it_exited_is_kept(team, runtime):
    runtime("echo work > work.txt; exit 1")
    with raises(4, "runtime_exited", "was kept"):
        team.new("Crash")
    runtime("echo work > work.txt")
    assert not team.new("Finish").running
    assert [(a.worktree / "work.txt").read_text() for a in team.agents()] == ["work\n"] * 2
    runtime("echo notes > ../scratch/notes.md")
    assert (team.new("Think").home / "scratch/notes.md").exists()


def stop_in_setup(tmp_path, repo, number):
    began = tmp_path / "began"
    hooks(repo, setup=f"[ -e {began} ] || {{ touch {began}; sleep 60; }}")
    with process(sys.executable, "-m", "agenthome", "new", "Do it", cwd=repo) as command:
        eventually(began.exists)
        command.send_signal(number)
        command.wait(30)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_nothing(tmp_path, repo, team, runtime, number):
    stop_in_setup(tmp_path, repo, number)
    assert_nothing_is_left(repo, team)


@pytest.mark.parametrize("work", ["git commit -qam Mine; cd /", "true"])
def test_what_a_person_began_during_setup_is_kept(tmp_path, repo, team, runtime, work):
    began, edited = tmp_path / "began", tmp_path / "edited"
    hooks(repo, setup=f"touch {began}; until [ -e {edited} ]; do sleep 0.1; done; exit 1")
    with process(sys.executable, "-m", "agenthome", "new", "Do it", cwd=repo) as command:
        eventually(began.exists)
        folder = homes_of(repo) / "do-it/worktree"
        person = f"echo mine > README.md; {work}; touch {edited}; exec sleep 60"
        with process("sh", "-c", person, cwd=folder, start_new_session=True):
            assert command.wait(30) == 4
    assert (folder / "README.md").read_text() == "mine\n"


def test_a_window_that_opened_as_it_was_interrupted_closes(
    tmp_path, monkeypatch, repo, team, runtime
):
    real = shutil.which("tmux")
    interrupt = f'{real} "$@"; case "$*" in *remain-on-exit*) kill -INT $PPID; esac'
    script(tmp_path / "bin/tmux", interrupt)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    cli_process(repo, "new", "Do it", status=130)
    eventually(lambda: run(repo, real, "list-windows", "-a", status=None).stdout == "", 10)
    assert_nothing_is_left(repo, team)


def test_after_a_kill_the_same_command_finishes_the_job(tmp_path, repo, team, runtime):
    stop_in_setup(tmp_path, repo, signal.SIGKILL)
    assert team.new("Do it").running
    assert_only(repo, "do-it")


def test_a_prompt_from_the_editor_is_never_lost(tmp_path, monkeypatch, repo, team, runtime):
    editor = script(tmp_path / "my editor", 'printf "# Title\\nText\\n" >> "$2"')
    monkeypatch.setenv("EDITOR", f"'{editor}' --wait")
    monkeypatch.setenv("GIT_EDITOR", "true")  # Runtimes set this, so that git never waits.
    git(repo, "config", "core.editor", "false")
    runtime("exit 1")
    saved = cli(repo, "new", status=4).stderr.split("--goal-file ")[1].split("`")[0]
    runtime("exec sleep 600")
    cli(repo, "new", "--goal-file", saved)
    cli(repo, "new")
    assert [task.goal for task in team.tasks()] == ["# Title\nText"] * 2
    for nothing_written in ("true", "false"):
        monkeypatch.setenv("EDITOR", nothing_written)
        assert "no agent was added" in cli(repo, "new", status=2).stderr
    assert os.listdir(os.path.dirname(saved)) == [os.path.basename(saved)]


@pytest.fixture
def with_tests(repo):
    need("make")
    commit(repo, {"Makefile": "test:\n\ttest -e src/app.py\n"})


def test_detected_settings_are_offered_once(repo, team, runtime, with_tests):
    assert "init --detect --trust" in cli(repo, "new", "With no terminal").stderr
    assert "make test" in on_terminal(repo, "n\n", "new", "Declined")
    assert "make test" not in on_terminal(repo, "n\n", "new", "Again")
    assert len(team.agents()) == 3 and not (repo / "agenthome.toml").exists()


def test_after_a_yes_the_work_lands_tested(repo, team, runtime, with_tests):
    runtime("echo a > a.txt; git add a.txt; git commit -qm a; agenthome task done; exec sleep 600")
    on_terminal(repo, "y\n", "new", "Add a")
    assert team.wait(["add-a"], timeout=60).ok
    assert team.land("add-a").evidence == "tested"
    assert git(repo, "status", "--porcelain") == "?? agenthome.toml"


def test_if_tmux_fails_the_hint_is_not_to_start_the_agent_that_has_gone(
    tmp_path, monkeypatch, repo, team, runtime
):
    refuse = f'case "$*" in *new-*) exit 1; esac; exec {shutil.which("tmux")} "$@"'
    script(tmp_path / "bin/tmux", refuse)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    assert "team up" not in cli(repo, "new", "Do it", status=4).stderr
    assert_nothing_is_left(repo, team)


def test_it_is_refused_in_a_folder_with_no_repo(tmp_path):
    (folder := tmp_path / "empty").mkdir()
    assert "--repo" in cli(folder, "new", "Do it", "--runtime", "shell", status=2).stderr
    assert not any(folder.iterdir())
