import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from helpers import (
    cli,
    cli_json,
    cli_process,
    commit,
    eventually,
    git,
    need,
    raises,
    run,
    saved_forms,
    sh,
    write,
)

import agenthome
from agenthome.config import schema, settings


def test_the_json_of_an_agent(repo):
    answer = cli_json(repo, "team", "add", "ana")
    home = repo / "agents/instances/ana"
    expected = {
        "name": "ana",
        "profile": "developer",
        "tracks_main": False,
        "runtime": "claude-code",
        "state": "ready",
        "running": False,
        "home": str(home),
        "worktree": str(home / "worktree"),
        "work_main": None,
        "branch": "ana",
        "base": git(repo, "rev-parse", "main"),
    }
    assert (answer["schema"], answer["ok"]) == (1, True)
    assert answer["agents"][0].items() >= expected.items()
    assert cli_json(home / "worktree/src", "whoami").items() >= expected.items()
    commit(home / "worktree", {"a": "1"})
    commit(repo, {"b": "1"})
    commit(repo, {"b": "2"})
    write(home / "worktree", {"x/1": "", "x/2": "", "README.md": ""})
    (listed,) = cli_json(home, "team", "list")["agents"]
    assert listed.items() >= {**expected, "ahead": 1, "behind": 2, "changed": 3}.items()


@pytest.mark.parametrize(
    ("words", "status", "code"),
    [
        ("team add", 2, "usage"),
        ("team add x --bogus", 2, "usage"),
        ("nonsense", 2, "usage"),
        ("team retire", 2, "usage"),
        ("team retire ana --all", 2, "usage"),
        ("team path nobody", 2, "unknown_agent"),
        ("-C nowhere team list", 2, "no_folder"),
        ("whoami", 2, "not_in_a_home"),
        ("team add ana@reviewer", 3, "agent_exists"),
    ],
)
def test_an_error_is_a_cause_and_a_next_step(repo, ana, words, status, code):
    done = cli(repo, *words.split(), status=status)
    assert done.stdout == ""
    assert re.fullmatch(r"error: .+\nhint: .+\n", done.stderr)
    answer = cli_json(repo, *words.split(), status=status)
    assert (answer["ok"], answer["error"]["code"]) == (False, code)
    assert answer["error"]["message"] and answer["error"]["hint"]


@pytest.mark.parametrize(
    ("words", "status", "expected"),
    [
        (["add", "bob"], 2, "Did you mean `agenthome team add`?"),
        (["verify", "ana"], 2, "Did you mean `agenthome task verify`?"),
        (["team", "retire"], 2, "no agent was named"),
        (["task", "assign", "ana"], 2, "no goal was given"),
        (["exec", "ana", "--", "git status"], 127, "leave out the quotes"),
        (["blueprint", "check", "team"], 0, "team is valid"),
    ],
)
def test_a_likely_slip_is_understood(repo, ana, words, status, expected):
    done = cli(repo, *words, status=status)
    assert expected in done.stdout + done.stderr


def test_cancel_says_whether_there_was_a_task(team, repo, ana):
    team.assign("ana", "x", outputs=[ana.home / "reports/a"], allow=[Path("src")])
    assert [cli_json(repo, "task", "cancel", "ana")["cancelled"] for _ in range(2)] == [True, False]


def test_path_version_and_completion(repo, ana, tmp_path):
    assert cli_process(tmp_path, "-C", repo, "team", "path", "ANA").stdout == f"{ana.worktree}\n"
    assert cli_process(repo, "team", "path", "ana", "--home").stdout == f"{ana.home}\n"
    assert cli_process(repo, "--version").stdout == f"agenthome {agenthome.__version__}\n"
    for typed, offered in (("te", "team"), ("team retire a", "ana"), ("lan", "land")):
        words = {"COMP_WORDS": f"agenthome {typed}", "COMP_CWORD": str(len(typed.split()))}
        env = {**os.environ, **words, "_AGENTHOME_COMPLETE": "complete_bash"}
        assert cli_process(repo, env=env).stdout.split() == [offered]


def test_whoami_in_work_main_and_in_a_copy(team, tmp_path):
    cora = team.add("cora", "coordinator")
    assert sh(cora.home, "cd work-main; agenthome whoami").stdout.startswith("cora (coordinator)")
    shutil.copytree(cora.home, tmp_path / "copy", symlinks=True)
    assert "moved or copied" in cli(tmp_path / "copy", "whoami", status=3).stderr


def test_other_peoples_text_cannot_drive_the_terminal(repo, ana):
    write(ana.worktree, {"\x1b[2J[red]\n\udce9": "x"})
    done = cli_process(repo, "team", "retire", "ana", status=3)
    assert r"\x1b[2J[red]\n\xe9" in done.stderr and len(done.stderr.splitlines()) == 2


@pytest.mark.parametrize("no_color", ["", "1"])
def test_the_list_fits_80_columns(team, repo, no_color):
    need("tmux")
    team.create()
    command = f"NO_COLOR={no_color} agenthome team list; echo end; sleep 60"
    run(repo, "tmux", "new-session", "-d", "-x", "80", "-y", "24", "sh", "-c", command)

    def screen(*options):
        return run(repo, "tmux", "capture-pane", "-p", *options).stdout.strip()

    eventually(lambda: screen().endswith("end"))
    assert [line.rstrip() for line in screen().splitlines()[:2]] == [
        "NAME         ROLE         BRANCH       +/-    CHANGES  STATE",
        "coordinator  coordinator  coordinator  +0 -0  clean    ready",
    ]
    assert ("\x1b[" in screen("-e")) == (not no_color)
    assert "\x1b" not in cli_process(repo, "team", "list").stdout


def test_init_writes_the_true_defaults_and_never_overwrites(team, repo):
    text = team.init().read_text()
    write(repo, {"all.toml": re.sub(r"(?m)^# (?=\w+ = |\[run)", "", text)})
    shown = schema.convert(settings.read(repo / "all.toml"), settings.Settings, "all.toml")
    assert shown == settings.Settings(main_branch="main", runtimes=shown.runtimes)
    assert team.review_trust().trusted
    write(repo, {"agenthome.toml": "# mine"})
    assert team.init().read_text() == "# mine"


@pytest.mark.parametrize("form", saved_forms(""))
def test_the_projects_settings_lie_over_the_users(team, repo, form):
    write(Path.home(), {".config/agenthome/agenthome.toml": 'runtime = "pi"\nbranch_prefix = "u/"'})
    write(repo, {"agenthome.toml": saved_forms('# Réglages\nbranch_prefix = "é/"\n')[form]})
    ana = team.add("ana", dry_run=True)
    assert (ana.runtime, ana.branch) == ("pi", "é/ana")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[hooks]\nsetpu = 'x'", "Did you mean 'setup'?"),
        ("spares = true", "whole number"),
        ("spares = -1", "0 or more"),
        ("pass_env = 'A'", "must be a list"),
        ("[runtimes.x]\ncommand = []", "is empty"),
    ],
)
def test_bad_settings(team, repo, text, words):
    write(repo, {"agenthome.toml": text})
    with raises(2, "invalid_file", "agenthome.toml", words):
        team.add("ana")


def test_the_library_leaves_its_process_alone(team, capfd):
    before = dict(os.environ), os.getcwd()
    team.add("ana")
    team.retire("ana")
    assert (dict(os.environ), os.getcwd()) == before
    assert capfd.readouterr() == ("", "")


def test_team_path_imports_nothing_heavy(repo, ana):
    argv = (sys.executable, "-X", "importtime", "-m", "agenthome", "team", "path", "ana")
    imported = {line.split("|")[-1].strip() for line in run(repo, *argv).stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"git", "rich", "filelock", "yaml", "psutil", "tomlkit"}


def test_ahead_and_behind_agree_with_git(team, repo):
    a, b, c, _ = team.add_many(["a", "b", "c", "d"])
    for number in range(3):
        for where in (a.worktree, repo, b.worktree):
            commit(where, {f"{where.parent.name}{number}": ""})
        sh(b.worktree, "git merge --no-edit main a")
    sh(c.worktree, "git switch --orphan x; git commit --allow-empty -m root; git switch -C c")
    for _ in ("with an unrelated branch", "without"):
        for agent in team.agents():
            counts = git(repo, "rev-list", "--left-right", "--count", f"{agent.name}...main")
            assert f"{agent.ahead}\t{agent.behind}" == counts
        team.retire("c")
