import pytest
import yaml
from helpers import ROOT, cli, cli_json, commit, git, make_repo, sh, write


def test_the_pre_commit_definition(leased, repo):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    script = repo / ".git/hooks/pre-commit"
    script.write_text(f"#!/bin/sh\n{hook['entry']}\n")
    script.chmod(0o755)
    sh(repo, "git switch -c work; echo x > src/app.py; git commit -am ok; echo x > README.md")
    assert "README.md" in sh(repo, "git commit -am no", status=1).stderr


@pytest.mark.parametrize("commits", [0, 1])
def test_the_pre_commit_hook_lets_the_lease_itself_in(tmp_path, commits):
    repo = make_repo(tmp_path / "r") if commits else tmp_path / "r"
    git(tmp_path, "init", "-q", "r")
    assert cli_json(repo, "lease", "check", "--staged", status=2)["error"]["code"] == "no_lease"
    for text, status in (("{", 2), ("{}", 0)):
        write(repo, {"agent-lease.json": text})
        git(repo, "add", ".")
        cli(repo, "lease", "check", "--staged", status=status)


@pytest.mark.parametrize("fetched", ["+refs/heads/*:refs/remotes/origin/*", "--depth=1 main"])
def test_the_pre_commit_hook_runs_in_a_detached_ci_checkout(repo, tmp_path, fetched):
    commit(repo, {"agent-lease.json": '{"allowed_write": ["src/"]}'})
    sh(
        tmp_path,
        f"git init -q ci; cd ci; git fetch -q {repo} {fetched}; git checkout -q FETCH_HEAD",
    )
    cli(tmp_path / "ci", "lease", "check", "--staged")
    sh(tmp_path / "ci", "echo x >> README.md; git add .")
    assert "README.md" in cli(tmp_path / "ci", "lease", "check", "--staged", status=1).stdout
