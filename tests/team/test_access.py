"""`access`, and an agent's own token at a real server."""

import os
import socket

import pytest
from git_server import READ, WRITE, serving
from helpers import (
    cli,
    cli_json,
    commit,
    configure,
    eventually,
    git,
    need,
    run,
    script,
)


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


@pytest.mark.parametrize(
    ("token", "sandbox", "expected"),
    [
        (None, False, "ok failed failed failed untested"),
        (READ, False, "ok ok ok failed untested"),
        (WRITE, True, "ok ok ok ok untested"),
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


def test_access_times_out(repo, ana):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        git(repo, "remote", "add", "slow", f"http://127.0.0.1:{silent.getsockname()[1]}/r.git")
        done = cli(repo, "access", "ana", "--remote", "slow", "--timeout", "0.3", status=1)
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


def test_transport_needs_no_head_on_the_remote(team, repo, ana, server):
    git(server.root / "r.git", "symbolic-ref", "HEAD", "refs/heads/unborn")
    team.set_secret("ana", "GIT_TOKEN", WRITE)
    assert access_checks(repo, status=0) == "ok ok ok ok untested"
