import socket
import subprocess
from pathlib import Path

import pytest
from helpers import (
    commit,
    configure,
    deliver,
    eventually,
    git,
    need,
    path_without,
    process,
    raises,
    run,
    write,
)


@pytest.fixture
def boxed(team, repo):
    need("bwrap")
    write(repo, {".env": "MAINS-KEY", "src/.env": "MAINS-KEY"})
    write(
        Path.home(),
        {".ssh/id": "KEY", ".aws/credentials": "KEY", ".netrc": "KEY", ".codex/a": "KEY"},
    )
    return team.add("ana", sandbox=True)


def inside(team, text, name="ana", **options):
    command = team.command(name, ["sh", "-ec", text])
    return run(command.cwd, *command.argv, env=command.env, **options)


def test_it_can_work_and_its_writes_are_real(team, repo, boxed):
    commit(repo, {"agent-lease.json": '{"allowed_write": ["src/"]}'})
    team.assign(
        "ana", "x", outputs=["worktree/src/new", "reports/a"], checks=["! touch ../../../project/x"]
    )
    git(repo, "pack-refs", "--all")
    work = """
        echo x > src/new; git add src; git commit -qm new; git rebase -q main
        echo x > ../reports/a; echo x > ~/.claude/state; echo x > /tmp/private
        agenthome task done
    """
    done = inside(team, work)
    assert done.stderr == "" and "Nothing is missing" in done.stdout
    assert git(repo, "log", "--format=%s %an", "main..ana") == "new ana"
    assert (Path.home() / ".claude/state").exists() and not Path("/tmp/private").exists()
    assert team.verify("ana").ok
    team.land("ana")
    team.retire("ana")
    assert team.restore("ana").sandbox


def test_what_it_cannot_do(team, repo, boxed, tmp_path):
    team.add_many(["bob", "old"])
    team.add("far", home=repo / "far")
    team.retire("old")
    team.set_secret("bob", "KEY", "bobs-key")
    writes = ["README.md", "new", ".git/config", ".git/HEAD", ".git/index", ".git/hooks/pre-commit"]
    writes += [
        ".git/agenthome/agents/ana.json",
        ".git/agenthome/guard/hook.sh",
        "../project-agents/x",
    ]
    reads = [".env", "src/.env", "../project-agents/bob/AGENTS.md", "far/AGENTS.md"]
    denied = [f"echo x >> {repo / path}" for path in writes]
    denied += [f"cat {repo / path}" for path in reads]
    denied += [f"cat ~/{path}" for path in (".ssh/id", ".aws/credentials", ".netrc", ".codex/a")]
    denied += [
        f"cat {repo}/.git/agenthome/archives/*/home.tar",
        "cat /run/*/agenthome/archives/*/*",
    ]
    denied += ["git config user.name x", "echo x >> ~/.gitconfig", "touch /etc/agenthome-test"]
    denied += ["echo x >> .git", "echo x >> $(git rev-parse --git-dir)/commondir"]
    denied += [
        "git update-ref -d refs/heads/main $(git rev-parse main)",
        "git update-ref -d refs/heads/bob",
    ]
    denied += ["grep -qa bobs-key /proc/*/environ"]
    git(repo, "pack-refs", "--all")
    bob = team.command("bob", ["sleep", "60"])
    with process(*bob.argv, env=bob.env):
        attempts = "\n".join(
            f"if ({text}) >/dev/null 2>&1; then echo {n}; fi" for n, text in enumerate(denied)
        )
        assert [denied[int(n)] for n in inside(team, attempts).stdout.split()] == []


def test_it_stays_confined_while_the_lead_works(team, repo, boxed):
    """Git replaces these files by rename, which would drop a plain read-only mount on them."""
    text = f"""echo ready; read _; git rev-parse main
        for file in config index HEAD; do (echo x >> {repo}/.git/$file) 2>&- && echo wrote
        done; :"""
    command = team.command("ana", ["sh", "-c", text])
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with process(*command.argv, env=command.env, **pipes) as child:
        child.stdout.readline()
        git(repo, "config", "some.key", "value")
        main = commit(repo, {"later": "x"})
        git(repo, "gc")
        print(file=child.stdin, flush=True)
        assert child.stdout.read() == f"{main}\n"


def test_a_tracks_main_agent_commits_to_main(team, repo, boxed):
    team.add("cora", "coordinator", sandbox=True)
    inside(team, "cd ../work-main; echo x > plan; git add plan; git commit -m plan", "cora")
    assert git(repo, "show", "main:plan") == "x"
    for text in (
        "git config a.b c",
        f"touch {repo}/.git/hooks/x",
        f"cat {repo}/.env",
        f"ls {boxed.home}/*",
    ):
        inside(team, text, "cora", status="fails")


def test_settings_add_paths_and_turn_off_the_network(team, repo, boxed, tmp_path):
    write(tmp_path, {"cache/a": "x"})
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"bash -c 'exec 3<>/dev/tcp/127.0.0.1/{server.getsockname()[1]}'"
        inside(team, connect)
        paths = f"read = ['~/.aws']\nwrite = ['{tmp_path}/cache']\nhide = ['docs']"
        configure(repo, f"[sandbox]\nnetwork = false\n{paths}", trust=False)
        with raises(3, "untrusted"):
            inside(team, "true")
        team.trust()
        inside(team, connect, status="fails")
    inside(
        team, f"cat ~/.aws/credentials; echo y > {tmp_path}/cache/a; test ! -e {repo}/docs/guide.md"
    )
    assert (tmp_path / "cache/a").read_text() == "y\n"


@pytest.mark.parametrize("fault", ["missing", "cannot start"])
def test_without_bubblewrap_nothing_runs(team, repo, boxed, tmp_path, monkeypatch, fault):
    need("tmux")
    team.add("sh", runtime="shell", sandbox=True)
    team.assign("ana", "x", checks=["touch ran"])
    # Real bubblewrap, inside a user namespace in which it may make no other.
    wrapper = [
        "bwrap",
        "--dev-bind",
        "/",
        "/",
        "--unshare-user",
        "--disable-userns",
        "--cap-drop",
        "ALL",
    ]
    if fault == "missing":
        monkeypatch.setenv("PATH", path_without(tmp_path, "bwrap"))
        wrapper = []
    for words in ("exec ana -- touch ran", "team up sh", "task verify ana"):
        assert "sandbox" in run(repo, *wrapper, "agenthome", *words.split(), status=3).stderr
    assert not (boxed.worktree / "ran").exists() and not any(a.running for a in team.agents())


TRAPS = "trap 'echo interrupted' INT; trap 'exit 7' TERM; echo ready; while :; do sleep 0.05; done"


def test_signals_reach_the_command_inside(team, repo, boxed):
    with process(
        "agenthome", "exec", "ana", "--", "sh", "-c", TRAPS, cwd=repo, stdout=subprocess.PIPE
    ) as child:
        child.stdout.readline()
        child.terminate()
        assert child.wait() == 7


def test_up_confines_an_agent_whose_profile_says_so_and_passes_it_ctrl_c(team, repo):
    need("bwrap", "tmux")
    profile = "tracks_main = false\nsandbox = true"
    write(team.new_blueprint("team"), {"profiles/developer/profile.toml": profile})
    work = f"touch {repo}/escaped; {TRAPS}"
    configure(repo, f"""[runtimes.a]\ncommand = ["sh", "-c", "{work}"]""")
    team.add("cy", runtime="a", start=True)
    eventually(lambda: "ready" in team.logs("cy"))
    assert "Read-only" in team.logs("cy")
    run(repo, "tmux", "send-keys", "C-c")
    eventually(lambda: "interrupted" in team.logs("cy"))
    assert team.down(["cy"])[0].steps and team.logs("cy").count("interrupted") == 1


def test_the_folder_for_later_homes_is_hidden_before_it_has_any(team, repo):
    need("bwrap")
    team.add("ana", sandbox=True, home="inside")
    command = team.command("ana", ["true"])
    assert str(team.add("bob").home.parent) in command.argv


@pytest.mark.parametrize(
    ("check", "error"),
    [("test ! -e src/new.py", (1, "check_failed", "TASK.md")), ("false", (3, "main_is_red"))],
)
def test_a_failed_check_says_that_it_ran_in_the_sandbox(team, repo, boxed, check, error):
    configure(repo, f"land.check = '{check}'")
    deliver(team, boxed.name, {"src/new.py": "new"}, "Add it")
    with raises(*error, "It ran in a sandbox"):
        team.land(boxed.name)
