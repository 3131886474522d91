"""`attach` and `open`."""

import os
import shlex

import pytest
from helpers import (
    as_agent,
    cli,
    cli_json,
    cli_process,
    configure,
    eventually,
    git,
    hooks,
    need,
    raises,
    run,
    script,
    sh,
    write,
)

from agenthome import Team


@pytest.fixture
def tmux(repo):
    need("tmux")
    return lambda *args: run(repo, "tmux", *args).stdout


@pytest.fixture
def terminal(team, repo, tmux):
    """A terminal of 80 columns, in a tmux server of its own."""
    configure(repo, "runtime = 'shell'")
    team.add_many(["ana", "bob"], start=True)
    tmux("-L", "terminal", "new-session", "-d", "-x", "80", "sh")

    def type_and_see(keys, words):
        tmux("-L", "terminal", "send-keys", *keys)
        eventually(lambda: words in tmux("-L", "terminal", "capture-pane", "-p"))

    return type_and_see


@pytest.mark.parametrize(
    ("start", "keys"), [("env -u TMUX TERM=xterm", "C-b d"), ("", "C-b C-b d")]
)
def test_attach_from_outside_tmux_or_from_another_server(team, tmux, terminal, start, keys):
    terminal([f"{start} agenthome attach ana", "Enter"], f"Leave: {keys}")
    assert tmux("list-clients", "-F", "#W") == "ana\n"
    terminal(["C-b", "d"], "To leave ana's window, press")
    assert all(agent.running for agent in team.agents())


def test_attach_from_the_same_server_and_back(tmux, terminal):
    terminal(["env -u TMUX tmux new-session -s mine sh", "Enter"], "[mine]")
    terminal(
        [f"PATH={shlex.quote(os.environ['PATH'])} agenthome attach ana", "Enter"], "Leave: C-b L"
    )
    assert tmux("list-clients", "-F", "#W") == "ana\n"
    terminal(["C-b", "L"], "[mine]")


def test_attach_says_what_to_do_instead(team, repo):
    need("tmux")
    team.add("ana", runtime="shell")
    assert "agenthome team up ana" in cli(repo, "attach", "ana", status=2).stderr
    team.up()
    assert "agenthome team logs ana" in cli(repo, "attach", "ana", status=2).stderr
    assert cli_json(repo, "attach", "ana")["argv"] == team.attach_command("ana")


def test_open_gives_the_editor_its_arguments_and_the_folder(team, repo, tmp_path):
    ana = team.add("ana", home=tmp_path / """it's "a" $(home)""")
    editor = script(tmp_path / "user/my editor/edit", 'printf "%s\\n" "$PWD" "$@"')
    git(repo, "config", "core.editor", f"'{editor}' git")
    cases = [
        ({"EDITOR": str(editor)}, []),
        ({"EDITOR": "false", "VISUAL": f"'{editor}' -w 'a b'"}, ["-w", "a b"]),
        ({"EDITOR": "~/my\\ editor/edit -w", "VISUAL": ""}, ["-w"]),
        ({}, ["git"]),
    ]
    for variables, arguments in cases:
        printed = cli(repo, "open", "ana", env=os.environ | variables).stdout
        assert printed.splitlines() == [str(ana.worktree), *arguments, str(ana.worktree)]


def test_open_with_no_editor_or_shell(team, ana, monkeypatch):
    with raises(2, "no_editor", "$EDITOR", "agenthome open ana --shell"):
        team.open_command("ana")
    monkeypatch.setenv("EDITOR", "no-such-editor -w")
    with raises(2, "no_editor", "no-such-editor"):
        team.open_command("ana")
    monkeypatch.setenv("SHELL", "/no/such/shell")
    with raises(2, "no_shell", "/no/such/shell"):
        team.open_command("ana", shell=True)


def test_the_shell_is_the_persons_own_and_is_kept_off_main(team, repo, ana, monkeypatch):
    team.set_secret("ana", "ANAS_TOKEN", "secret-of-ana")
    monkeypatch.setenv("MINE", "kept")
    assert team.open_command("ana", shell=True).env == dict(os.environ)
    typed = """echo "$PWD $MINE"; git commit -q --allow-empty -m x; git log -1 --format=%an
        git update-ref refs/heads/main HEAD; exit 7"""
    done = cli_process(repo, "open", "ana", "--shell", input=typed, status=7)
    assert done.stdout == f"{ana.worktree} kept\nLead\n" and "may not move" in done.stderr
    assert cli_json(ana.worktree, "open", "--shell")["cwd"] == str(ana.worktree)


def test_an_agent_cannot_open(team):
    team.add("cora", "coordinator")
    refused = as_agent(team, "cora", "agenthome open cora --shell", status=3)
    assert "a shell of your own" in refused.stderr


def test_open_needs_only_the_folder(team, repo, tmp_path):
    hooks(repo, setup="exit 1")
    cli(repo, "team", "add", "ana", status="fails")
    worktree = team.open_command("ana", shell=True).cwd
    sh(worktree.parent, "test -e worktree/README.md; mv worktree moved")
    with raises(3, "worktree_missing"):
        team.open_command("ana", shell=True)
    write(tmp_path, {"notes/a": ""})
    no_repo = Team.open(tmp_path / "notes")
    home = no_repo.add("bob").home
    assert no_repo.open_command("bob", shell=True).cwd == home
