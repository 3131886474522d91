"""Included files, hooks, trust, ports and the environment."""

import os
import signal
import socket
import stat
import subprocess
import sys
from urllib.request import urlopen

import pytest
from helpers import (
    assert_only,
    cli,
    cli_json,
    commit,
    configure,
    eventually,
    git,
    is_alive,
    make_repo,
    process,
    raises,
    said,
    write,
)

from agenthome import Team


def hooks(repo, extra="", **scripts):
    rows = (f"{name} = '''{text}'''" for name, text in scripts.items())
    configure(repo, "\n".join([extra, "[hooks]", *rows]))


def test_included_files_are_the_agents_own_copies(team, repo, ana, events, tmp_path):
    listed = ".env\nnode_modules/\n.venv/\nagents/\nplain.txt\nREADME.md\n*.log\n"
    commit(repo, {".worktreeinclude": listed.replace("\n", "\r\n").encode("utf-16")})
    write(repo, {".env": "A", "node_modules/p/run": "x", ".venv/pyvenv.cfg": "", ".venv/bin/x": ""})
    write(repo, {"plain.txt": "not ignored", "build/unlisted": "", "README.md": "main's edit"})
    write(tmp_path, {"shared/a": "outside"})
    (repo / ".env").chmod(0o600)
    (repo / "node_modules/p").chmod(0o700)
    (repo / "node_modules/p/run").chmod(0o755)
    (repo / "node_modules/absolute").symlink_to(repo / "node_modules/p")
    (repo / "node_modules/folder").symlink_to(tmp_path / "shared")
    (repo / "file.log").symlink_to(tmp_path / "shared/a")
    worktree = team.add("bob").worktree
    assert stat.S_IMODE((worktree / ".env").stat().st_mode) == 0o600
    assert stat.S_IMODE((worktree / "node_modules/p").stat().st_mode) == 0o700
    assert os.access(worktree / "node_modules/p/run", os.X_OK)
    assert (worktree / ".env").stat().st_nlink == 1
    assert (worktree / "node_modules/absolute").resolve() == worktree / "node_modules/p"
    assert (
        not (worktree / "file.log").is_symlink()
        and (worktree / "file.log").read_text() == "outside"
    )
    assert (worktree / "README.md").read_text() == "hello\n"
    for name in (".venv", "agents", "plain.txt", "build", "node_modules/folder"):
        assert not os.path.lexists(worktree / name)
    warnings = said(events, "warning")
    assert all(
        words in warnings for words in ("virtualenv", "homes", "`setup`", "leaves the checkout")
    )


def test_a_dependency_link_that_leaves_the_worktree_is_a_warning(team, repo, events):
    hooks(repo, setup='ln -s "$AGENTHOME_MAIN/node_modules" node_modules')
    team.add("ana")
    assert "node_modules is a link that leaves" in said(events, "warning")


def test_the_four_hooks_run_in_order_and_place(team, repo, tmp_path, events):
    log = tmp_path / "log"
    names = ("identity_create", "setup", "teardown", "identity_delete")
    note = f'"$PWD" $(ls "$AGENTHOME_HOME" | grep work) "$AGENTHOME_MAIN" | tee -a {log}'
    hooks(repo, **{name: f"echo {name} {note}; echo > {name}.log" for name in names})
    git(repo, "switch", "-c", "evil")
    commit(repo, {"agenthome.toml": "[hooks]\nsetup = 'exit 1'"})
    git(repo, "switch", "main")
    cora = team.add("cora", "coordinator", base="evil")
    team.retire("cora")
    assert log.read_text().splitlines() == [
        f"identity_create {cora.home} {repo}",
        f"setup {cora.worktree} work-main worktree {repo}",
        f"teardown {cora.worktree} work-main worktree {repo}",
        f"identity_delete {cora.home} {repo}",
    ]
    assert said(events, "output") == log.read_text().strip()
    team.restore("cora")
    assert (cora.worktree / "teardown.log").exists() and (
        cora.home / "identity_delete.log"
    ).exists()


@pytest.mark.parametrize(
    "setting",
    ["[hooks]\nsetup = 'true'", "runtime = 'x'\n[runtimes.x]\ncommand = ['true']"],
)
def test_nothing_is_made_until_the_content_is_trusted(team, repo, setting):
    configure(repo, setting, trust=False)
    assert "agenthome trust" in cli(repo, "team", "add", "ana", status=3).stderr
    assert not (repo / "agents").exists()
    assert not cli_json(repo, "trust", "--dry-run")["trusted"]
    assert "true" in cli(repo, "trust").stdout
    digest = cli_json(repo, "trust")["digest"]
    configure(repo, f"# A comment is no change.\nspares = 0\n{setting}", trust=False)
    ana = team.add("ana")
    configure(repo, setting.replace("true", "false"), trust=False)
    cli(repo, "trust", "--expect", digest, status=3)
    assert "only a person" in cli(ana.home, "trust", status=3).stderr
    with raises(3, "untrusted"):
        team.add("bob")


def test_a_clone_is_not_trusted_and_the_users_own_settings_need_no_trust(repo, tmp_path):
    configure(repo, "pass_env = ['A']")
    git(tmp_path, "clone", repo, "clone")
    clone = Team.open(tmp_path / "clone")
    clone.add("ana")
    with raises(3, "untrusted", "pass_env"):
        clone.command("ana", ["true"])
    write(tmp_path, {"user/.config/agenthome/agenthome.toml": "[hooks]\nsetup = 'touch ran'"})
    assert (Team.open(make_repo(tmp_path / "plain")).add("ana").worktree / "ran").exists()


def test_a_failed_identity_create_rolls_back(team, repo):
    hooks(repo, identity_create="echo no token; exit 7")
    with raises(4, "hook_failed", "status 7", "no token", "was not added") as caught:
        team.add("ana")
    assert_only(repo)
    with open(caught.value.details["log"]) as log:
        assert log.read() == "no token\n"


def test_a_failed_setup_is_resumed(team, repo, tmp_path):
    hooks(repo, identity_create=f"echo >> {tmp_path}/made", setup=f"test -e {tmp_path}/ok")
    for _ in range(2):
        with raises(4, "hook_failed", "incomplete"):
            team.add("ana")
    assert [agent.state for agent in team.agents()] == ["incomplete"]
    with raises(3, "unfinished"):
        team.up(["ana"])
    (tmp_path / "ok").touch()
    assert team.add("ana").steps[0] == "run setup"
    assert (tmp_path / "made").read_text() == "\n"


@pytest.mark.parametrize("name", ["teardown", "identity_delete"])
@pytest.mark.parametrize("force", [False, True])
def test_a_failed_last_hook_keeps_the_home(team, repo, ana, tmp_path, events, name, force):
    hooks(repo, **{name: f"echo x > written; test -e {tmp_path}/ok"})
    with raises(4, "hook_failed", "--force"):
        team.retire("ana")
    assert (ana.home / ".agenthome/identity.json").exists()
    if not force:
        (tmp_path / "ok").touch()
    team.retire("ana", force=force)
    assert (f"left undone: ana's {name}" in said(events, "warning")) == force
    assert list(team.restore("ana").home.rglob("written"))


def test_a_timeout_ends_the_hook_and_its_children(team, repo, tmp_path):
    hooks(
        repo, "command_timeout = 1", setup=f"setsid sleep 60 & echo $! > {tmp_path}/pid; sleep 60"
    )
    with raises(4, "hook_failed", "timed out"):
        team.add("ana")
    assert not is_alive(int((tmp_path / "pid").read_text()))


def test_a_daemon_from_setup_blocks_nothing_and_ends_with_the_agent(team, repo, tmp_path):
    hooks(repo, setup=f"sleep 60 & echo $! > {tmp_path}/pid")
    team.add("ana")
    pid = int((tmp_path / "pid").read_text())
    assert is_alive(pid)
    team.retire("ana")
    assert not is_alive(pid)


def test_ports_are_free_distinct_and_stable(team):
    first = team.add("ana", dry_run=True).port
    with socket.create_server(("127.0.0.1", first + 9)):
        ana, bob = team.add_many(["ana", "bob"])
    assert first not in (ana.port, bob.port) and abs(ana.port - bob.port) >= 10
    team.retire("ana")
    assert team.restore("ana").port == ana.port


def test_the_environment_is_an_allow_list(team, repo, ana, monkeypatch):
    configure(repo, "pass_env = ['DATABASE_URL']")
    passed = ("DATABASE_URL", "HTTPS_PROXY", "SSH_AUTH_SOCK", "ANTHROPIC_API_KEY")
    held_back = (
        "AWS_SECRET_ACCESS_KEY",
        "VIRTUAL_ENV",
        "OPENAI_API_KEY",
        "GIT_DIR",
        "AGENTHOME_MAIN",
    )
    for name in passed + held_back:
        monkeypatch.setenv(name, "value")
    env = dict(
        line.split("=", 1) for line in cli(repo, "exec", "ana", "--", "env").stdout.splitlines()
    )
    assert [name for name in passed + held_back if name in env] == list(passed)
    assert (env["AGENTHOME_NAME"], env["AGENTHOME_BRANCH"]) == ("ana", "ana")
    assert (env["AGENTHOME_HOME"], env["AGENTHOME_WORKTREE"]) == (str(ana.home), env["PWD"])
    assert env["AGENTHOME_PORT"] == str(ana.port) and env["HOME"] == os.environ["HOME"]
    assert not any(os.path.exists(f"{folder}/../pyvenv.cfg") for folder in env["PATH"].split(":"))
    team.add("cora", "coordinator")
    assert team.command("cora", ["env"]).env["AGENTHOME_MAIN"] == str(repo)
    assert cli(repo, "exec", "ana", "--", "agenthome", "whoami").stdout.startswith("ana")


def test_exec_passes_on_stdin_status_and_signals(repo, ana):
    done = cli(
        repo,
        "exec",
        "ana",
        "--",
        "sh",
        "-c",
        'cat; echo "$@"; exit 7',
        "sh",
        "--json",
        "--",
        input="in ",
        status=7,
    )
    assert done.stdout == "in --json --\n"
    assert "cannot run" in cli(repo, "exec", "ana", "--", "no-such", status=127).stderr
    trap = "trap 'exit 42' TERM; echo ready; while :; do sleep 0.05; done"
    argv = (sys.executable, "-m", "agenthome", "exec", "ana", "--", "sh", "-c", trap)
    with process(*argv, cwd=repo, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        child.send_signal(signal.SIGTERM)
        assert child.wait() == 42


SERVER = """
import http.server, os, shop
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(shop.WHO.encode())
http.server.HTTPServer(("127.0.0.1", int(os.environ["AGENTHOME_PORT"])), Handler).serve_forever()
"""


def test_two_agents_serve_their_own_code_on_their_own_ports(team, repo):
    commit(repo, {"src/shop.py": "WHO = 'main'", "serve.py": SERVER})
    install = 'echo "$PWD/src" > "$(echo .venv/lib/*/site-packages)/shop.pth"'
    hooks(repo, setup=f"{sys.executable} -m venv --without-pip .venv && {install}")
    agents = team.add_many(["ana", "bob"])
    for agent in agents:
        write(agent.worktree, {"src/shop.py": f"WHO = '{agent.name}'"})

    def serve(name):
        return process("agenthome", "exec", name, "--", ".venv/bin/python", "serve.py", cwd=repo)

    def ask(agent):
        try:
            with urlopen(f"http://127.0.0.1:{agent.port}", timeout=5) as reply:
                return reply.read().decode()
        except OSError:
            return None

    with serve("ana"), serve("bob"):
        assert [eventually(lambda agent=agent: ask(agent)) for agent in agents] == ["ana", "bob"]
