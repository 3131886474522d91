"""Which token goes to which host. Nothing here contacts github.com."""

import os
import sys
from pathlib import Path

import git_server
import pytest
from helpers import configure, deliver, git, need, path_without, raises, run, write

from agenthome import Team
from agenthome.landing.remote.forge import connect, login

VARIABLES = ("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
SERVER = "github.example.invalid"


def context_of(repo):
    return Team.open(repo)._teams().only


def token_for(repo, host, kind="github", remote="git@{}:a/b.git"):
    found = login.of_person(context_of(repo), kind, f"https://{host}", remote.format(host))
    return found and found.token


def sign_in_to_gh(**tokens):
    need("gh")
    entry = "{0}:\n  user: dev\n  oauth_token: {1}\n  users:\n    dev:\n      oauth_token: {1}\n"
    hosts = "".join(entry.format(*pair) for pair in tokens.items())
    write(Path.home() / ".config/gh", {"hosts.yml": hosts, "config.yml": "version: '1'\n"})


@pytest.fixture
def variables(monkeypatch):
    for name in VARIABLES:
        monkeypatch.setenv(name, f"of-{name}")


def test_each_variable_goes_only_to_its_hosts(repo, variables, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(path_without(tmp_path, "gh")))
    for host in ("github.com", "ssh.github.com", "acme.ghe.com"):
        assert token_for(repo, host) == "of-GH_TOKEN"
    for host in (SERVER, "github.com.example.invalid", "notghe.com"):
        assert token_for(repo, host) is None
    assert token_for(repo, "codeberg.org", "gitea") is None
    monkeypatch.setenv("GH_HOST", SERVER)
    assert token_for(repo, SERVER) == "of-GH_ENTERPRISE_TOKEN"
    assert token_for(repo, "other.example.invalid") is None
    monkeypatch.setenv("GH_TOKEN", "")
    monkeypatch.delenv("GH_ENTERPRISE_TOKEN")
    assert token_for(repo, "github.com") == "of-GITHUB_TOKEN"
    assert token_for(repo, SERVER) == "of-GITHUB_ENTERPRISE_TOKEN"


def test_a_repo_cannot_claim_the_enterprise_token_unapproved(repo, team, variables):
    configure(repo, "[forge]\nkind = 'github'", trust=False)
    with raises(3, "untrusted", "forge.kind"):
        token_for(repo, SERVER)
    Team.open(repo).trust()
    assert token_for(repo, SERVER) == "of-GH_ENTERPRISE_TOKEN"


@pytest.mark.slow
def test_the_real_gh_is_asked_for_the_host_and_nothing_else(repo, monkeypatch):
    sign_in_to_gh(**{"github.com": "gh-public", SERVER: "gh-server"})
    monkeypatch.setenv("GH_ENTERPRISE_TOKEN", "for-another-server")
    hosts = ("github.com", SERVER, "other.example.invalid")
    assert [token_for(repo, host) for host in hosts] == ["gh-public", "gh-server", None]

    git(repo, "config", "credential.helper", "!f() { echo username=x; echo password=helper; }; f")
    over_https = {"remote": "https://{}/a/b.git"}
    assert token_for(repo, "github.com") == "gh-public"
    assert token_for(repo, "github.com", **over_https) == "helper"
    monkeypatch.setenv("GH_TOKEN", "variable")
    assert token_for(repo, "github.com", **over_https) == "variable"


@pytest.mark.slow
@pytest.mark.parametrize("source", ["gh", "variable"])
def test_with_no_credential_in_git_the_token_pushes_too(
    hub, team, repo, ana, tmp_path, monkeypatch, source
):
    need("strace")
    deliver(team, "ana", {"a": "a"}, "Add a")
    (Path.home() / ".git-credentials").write_text("")
    with raises(4, "no_permission", "gh auth login -h 127.0.0.1"):
        team.submit("ana")
    if source == "gh":
        sign_in_to_gh(**{hub.url.removeprefix("http://"): git_server.WRITE})
    else:
        monkeypatch.setenv("GH_HOST", "127.0.0.1")
        monkeypatch.setenv("GH_ENTERPRISE_TOKEN", "expired")
        with raises(4, "no_permission", "with GH_ENTERPRISE_TOKEN"):
            team.submit("ana")
        monkeypatch.setenv("GH_ENTERPRISE_TOKEN", git_server.WRITE)
    trace = ("strace", "-f", "-s", "9999", "-e", "trace=execve", "-o", tmp_path / "trace")
    run(repo, *trace, sys.executable, "-m", "agenthome", "submit", "ana")
    assert len(hub.pulls) == 1 and team.pull().submitted[0].outcome == "open"
    places = (".git", tmp_path / "trace", Path.home() / ".git-credentials")
    run(repo, "grep", "-rq", git_server.WRITE, *places, status=1)


@pytest.mark.slow
@pytest.mark.parametrize(
    "url", ["git@Work:a/b.git", "github.com-work:a/b", "ssh://git@Work:443/a/b.git", "p443:a/b"]
)
def test_an_ssh_alias_is_resolved_by_gits_own_ssh(repo, tmp_path, url):
    need("ssh")
    config = (
        "Host Work github.com-work\n HostName github.com\nHost p443\n HostName ssh.github.com\n"
    )
    write(tmp_path, {"ssh config": config})
    git(repo, "config", "core.sshCommand", f"ssh -F '{tmp_path}/ssh config'")
    git(repo, "remote", "add", "origin", url)
    forge = connect.find(context_of(repo), "origin")
    assert (forge.kind, forge.url) == ("github", "https://github.com")
    with raises(2, "no_token", "gh auth login -h github.com", "GH_TOKEN"):
        forge.client(None)


def test_a_hosts_name_is_never_taken_for_an_option_or_a_command(repo, tmp_path):
    configure(repo, "[forge]\nkind = 'gitea'")
    for host in ("-oProxyCommand=touch pwned", "$(touch pwned)"):
        git(repo, "config", "remote.origin.url", f"{host}:a/b.git")
        assert connect.find(context_of(repo), "origin").kind == "gitea"
    assert "pwned" not in os.listdir(repo)
