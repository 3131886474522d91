import os
import socket
import stat

import pytest
from git_server import READ, WRITE, serving
from helpers import (
    cli,
    cli_json,
    cli_process,
    commit,
    configure,
    eventually,
    git,
    need,
    raises,
    run,
    said,
    script,
    slow_except,
    write,
)

pytestmark = pytest.mark.git_facing

SECRET = "pl4nted-s3cret-value"


@pytest.fixture
def server(repo, tmp_path):
    git(tmp_path, "clone", "--bare", repo, "served/r.git")
    with serving(tmp_path / "served") as running:
        git(repo, "remote", "add", "origin", f"{running.url}/r.git")
        yield running


def access_checks(repo, *options, status):
    checks = cli_json(repo, "access", "ana", *options, status=status)["checks"]
    assert " ".join(c["name"] for c in checks) == "identity read transport push pull_request"
    return " ".join(check["result"] for check in checks)


@pytest.mark.parametrize("sandbox", [False, True])
@pytest.mark.parametrize(
    ("token", "expected"),
    [
        (None, "ok failed failed failed untested"),
        (READ, "ok ok ok failed untested"),
        (WRITE, "ok ok ok ok untested"),
    ],
)
def test_each_token_passes_its_checks(team, repo, server, token, expected, sandbox):
    need(*["bwrap"] * sandbox)
    commit(team.add("ana", sandbox=sandbox).worktree, {"new": "x"})
    if token:
        team.set_secret("ana", "GIT_TOKEN", token)
    before = git(server.root / "r.git", "show-ref"), git(repo, "show-ref")
    assert access_checks(repo, status=int(token != WRITE)) == expected
    assert (git(server.root / "r.git", "show-ref"), git(repo, "show-ref")) == before


def test_no_check_is_inferred_from_another(team, repo, ana, server):
    team.set_secret("ana", "GIT_TOKEN", WRITE)
    server.breaks_transfers = True
    assert access_checks(repo, status=1) == "ok ok failed ok untested"


@pytest.mark.slow
def test_access_times_out(repo, ana):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        git(repo, "remote", "add", "slow", f"http://127.0.0.1:{silent.getsockname()[1]}/r.git")
        done = cli(repo, "access", "ana", "--remote", "slow", "--timeout", "1", status=1)
    assert done.stdout.count("timed out") == 3
    cli(repo, "access", "ana", "--remote", "none", status=2)


def test_a_push_uses_the_agents_token_and_not_the_leads(team, repo, ana, server, tmp_path):
    lead = f"!f() {{ echo $1 >> {tmp_path}/asked; echo username=lead; echo password={READ}; }}; f"
    git(repo, "config", "--global", "credential.helper", lead)
    git(repo, "config", f"credential.{server.url}.helper", lead)
    team.set_secret("ana", "GIT_TOKEN", WRITE)
    tip = commit(ana.worktree, {"new": "x"})
    git(ana.worktree, "push", "origin", "ana")
    assert git(server.root / "r.git", "rev-parse", "ana") == tip
    assert server.tokens == {"", WRITE} and not (tmp_path / "asked").exists()
    with serving(server.root) as other:
        git(ana.worktree, "ls-remote", f"{other.url}/r.git", status="fails")
        assert other.tokens == {""}
    team.remove_secret("ana", "GIT_TOKEN")
    git(ana.worktree, "ls-remote", "origin")
    assert READ in server.tokens


def test_only_that_agent_gets_a_secret(team, repo):
    ana = team.add("ana", "coordinator")
    team.add("bob")
    configure(repo, "pass_env = ['KEY']")
    cli(repo, "secret", "set", "ana", "KEY", input=f"\ufeff{SECRET}\r\n")
    assert stat.S_IMODE((ana.home / ".agenthome/secrets/KEY").stat().st_mode) == 0o600
    assert cli(repo, "secret", "list", "ana").stdout == "KEY\n"
    assert cli(repo, "exec", "ana", "--", "printenv", "KEY").stdout == f"{SECRET}\n"
    assert (
        SECRET not in cli(repo, "exec", "ana", "--", "agenthome", "exec", "bob", "--", "env").stdout
    )
    assert SECRET not in repr(team.command("ana", ["true"]))
    cli(repo, "secret", "remove", "ana", "KEY")
    assert team.secrets("ana") == []


def test_the_prompt_is_hidden(team, repo, ana):
    need("tmux")
    run(repo, "tmux", "new-session", "-d", "sh", "-c", "agenthome secret set ana KEY; sleep 60")

    def screen():
        return run(repo, "tmux", "capture-pane", "-p").stdout

    eventually(lambda: "Value:" in screen())
    run(repo, "tmux", "send-keys", SECRET, "Enter")
    eventually(lambda: "Set KEY" in screen())
    assert SECRET not in screen() and team.command("ana", ["true"]).env["KEY"] == SECRET


@pytest.mark.parametrize("words", [["KEY", SECRET], [f"KEY={SECRET}"], ["PATH"], ["../x"]])
def test_a_mistyped_command_does_not_repeat_the_value(repo, ana, words):
    done = cli(repo, "secret", "set", "ana", *words, input=SECRET, status=2)
    assert SECRET not in done.stdout + done.stderr


@pytest.mark.parametrize(
    "leak",
    slow_except(
        [
            "echo $KEY > src/a",
            "echo $KEY > src/a; git add .; echo gone > src/a",
            "echo $KEY > src/a; git add .; git commit -m x; git rm src/a; git commit -m y",
            'git commit --allow-empty -m "$KEY"',
            'touch "src/$KEY"',
        ],
        "echo $KEY > src/a",
    ),
)
def test_a_leak_fails_every_gate(team, repo, ana, leak):
    team.set_secret("ana", "KEY", SECRET)
    team.assign("ana", "x")
    cli_process(repo, "exec", "ana", "--", "sh", "-ec", f"{leak}; agenthome task done")
    gates = [("lease", "check"), ("task", "verify")] + [("land",)] * ("commit" in leak)
    for gate in gates:
        done = cli_process(repo, *gate, "ana", status=1)
        assert "rotate" in done.stdout + done.stderr and SECRET not in done.stdout + done.stderr
    for refused in (("team", "retire"), ("land",)):
        done = cli_process(repo, *refused, "ana", "--dry-run", status=None)
        assert SECRET not in done.stdout + done.stderr


def test_a_secret_is_nowhere_after_a_whole_life(team, repo, server, tmp_path):
    need("tmux", "strace")
    work = (
        "echo $GIT_TOKEN; cd worktree; date > new; git add .; git commit -m x; git push origin ana"
    )
    agent = script(tmp_path / "agent", f"{work}; agenthome task done --note 'sure'; exec sleep 60")
    show = "printenv GIT_TOKEN"
    configure(repo, f"[hooks]\nteardown = '{show}'\n[runtimes.a]\ncommand = ['{agent}']")
    life = f"""
        agenthome team add ana=a; agenthome secret set ana GIT_TOKEN; agenthome access ana
        agenthome task assign ana --goal x --output worktree/new --check '{show}'
        agenthome team up; agenthome task wait ana; agenthome team logs ana; agenthome team down
        agenthome task verify ana --json; agenthome land ana; agenthome doctor
        agenthome team retire ana; agenthome team restore ana; agenthome secret list ana
    """
    trace = ("strace", "-f", "--seccomp-bpf", "-etrace=execve", "-s9999", "-o", tmp_path / "argv")
    done = run(repo, *trace, "sh", "-ec", life, input=WRITE)
    output = done.stdout + done.stderr
    assert output.count("[GIT_TOKEN]") >= 4 and "secrets were destroyed" in output
    assert WRITE in server.tokens and "git-remote-http" in (tmp_path / "argv").read_text()
    eventually(lambda: not os.listdir(repo / ".git/agenthome/trash"))
    assert WRITE not in output + git(repo, "cat-file", "--batch-all-objects", "--batch")
    holders = [p for p in tmp_path.rglob("*") if p.is_file() and WRITE.encode() in p.read_bytes()]
    assert holders == []


def test_rotating_does_not_let_the_old_value_land(team, ana):
    team.set_secret("ana", "KEY", SECRET)
    commit(ana.worktree, {"leak": SECRET})
    team.set_secret("ana", "KEY", "rotated")
    with raises(1, "lease_broken", "former value"):
        team.land("ana")
    assert team.secrets("ana") == ["KEY"]
    team.remove_secret("ana", "KEY")
    assert os.listdir(ana.home / ".agenthome/secrets") == []


def test_transport_needs_no_head_on_the_remote(team, repo, ana, server):
    git(server.root / "r.git", "symbolic-ref", "HEAD", "refs/heads/unborn")
    team.set_secret("ana", "GIT_TOKEN", WRITE)
    assert access_checks(repo, status=0) == "ok ok ok ok untested"


@pytest.mark.parametrize("copy", ["worktree/.env", "scratch/notes", None])
def test_retiring_warns_if_it_saved_a_copy_of_a_secret(team, ana, events, copy):
    team.set_secret("ana", "API_KEY", SECRET)
    write(ana.home, {copy: f"KEY={SECRET}"} if copy else {})
    team.retire("ana")
    expected = "a file that was saved holds API_KEY: rotate it" if copy else ""
    assert said(events, "warning") == expected
