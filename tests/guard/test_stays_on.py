"""Other tools, lost modes and moves must not turn the guard off without our noticing."""

import sys

import pytest
from helpers import (
    as_agent,
    commit,
    configure,
    git,
    git_version,
    make_repo,
    raises,
    run,
    sh,
    tool_on_path,
    write,
)

from agenthome import Team

MANAGERS = {
    "lefthook": {
        "lefthook.yml": "".join(
            f"{hook}:\n  commands:\n    mark:\n      run: touch {hook}.log\n"
            for hook in ("pre-commit", "pre-push")
        )
    },
    "pre-commit": {
        ".pre-commit-config.yaml": """repos:
- repo: local
  hooks: [{id: mark, name: mark, language: system, entry: touch pre-commit.log, always_run: true}]
"""
    },
}


@pytest.fixture
def guarded(repo, tmp_path):
    commit(repo, {"agent-lease.json": '{"forbidden": ["private"]}'})
    git(tmp_path, "clone", "--bare", repo, "origin.git")
    git(repo, "remote", "add", "origin", tmp_path / "origin.git")


def assert_guarded(worktree):
    """With plain git, and the push first: any other command gives the hooks a chance to heal."""
    for mistake in (
        "git push -f origin $(git commit-tree -m x HEAD^{tree}):refs/heads/main",
        "git update-ref refs/heads/main $(git commit-tree -m x HEAD^{tree})",
        "ln -s / vendor; git add vendor; git commit -m x",
    ):
        assert "agenthome:" in sh(worktree, mistake, status="fails").stderr, mistake
    git(worktree, "rm", "-qf", "vendor")


@pytest.mark.parametrize(("manager", "route"), [("lefthook", "setup"), ("pre-commit", "exec")])
def test_a_hook_manager_installs_as_in_a_plain_worktree(
    team, repo, guarded, tmp_path, monkeypatch, manager, route
):
    tool_on_path(tmp_path, monkeypatch, manager)
    commit(repo, MANAGERS[manager])
    bob = team.add("bob")
    if route == "setup":
        configure(repo, f"[hooks]\nsetup = '{manager} install'")
    ana = team.add("ana")
    if route == "exec":
        as_agent(team, "ana", f"{manager} install")
    assert manager in (repo / ".git/hooks/pre-commit").read_text()
    assert_guarded(ana.worktree)
    assert (ana.worktree / "pre-commit.log").exists()
    assert_guarded(bob.worktree)
    sh(bob.worktree, "rm *.log; echo x > f; git add f; git commit -m f; ls pre-commit.log")
    assert team.doctor().ok


def test_lefthook_without_an_agents_environment_leaves_the_guard_on(
    team, repo, guarded, tmp_path, monkeypatch
):
    tool_on_path(tmp_path, monkeypatch, "lefthook")
    commit(repo, MANAGERS["lefthook"])
    ana, bob = team.add_many(["ana", "bob"])
    done = run(ana.worktree, "lefthook", "install", "--force", status=None)
    assert (done.returncode == 0) == (git_version() >= (2, 54))
    assert_guarded(bob.worktree)
    assert team.doctor().ok


def test_lefthook_reinstalling_from_its_hook_leaves_the_guard_on(
    team, repo, guarded, tmp_path, monkeypatch
):
    tool_on_path(tmp_path, monkeypatch, "lefthook")
    commit(repo, MANAGERS["lefthook"])
    run(repo, "lefthook", "install")
    worktree = team.add("ana").worktree
    sh(worktree, "sed -i.log s/pre-push/commit-msg/ lefthook.yml; touch -t 209901010000 *.yml")
    git(worktree, "commit", "-am", "hooks")
    assert (repo / ".git/hooks/commit-msg").exists()
    assert_guarded(worktree)


OFF = {
    "lost modes": "find .git/agenthome -type f -exec chmod 644 {} +",
    "a replaced hook": "printf '#!/bin/sh\\n' > .git/agenthome/guard/hooks/pre-push",
    "a later setting": "printf '[core]\\nhooksPath = .git\\n' >> .git/config",
    "a later include": "git config -f .git/x core.hooksPath /x; git config include.path x",
    "per-worktree config": """git config extensions.worktreeConfig true
        printf '[core]\\nhooksPath = /x\\n' >> $(ls -d .git/worktrees/*)/config.worktree""",
}


def test_a_dead_guard_is_found_and_repaired(team, repo, guarded, ana):
    for how, damage in OFF.items():
        sh(repo, damage)
        if git_version() >= (2, 54):
            assert_guarded(ana.worktree)
        for start in (lambda: team.add("ana"), team.up, lambda: team.command("ana", ["true"])):
            with raises(3, "guard_missing", "doctor --fix"):
                start()
        assert "guard_missing" in [problem.code for problem in team.doctor(fix=True).fixed], how
        assert_guarded(ana.worktree)
    as_agent(team, "ana", "git commit --allow-empty -m fine")


def test_per_worktree_config_does_not_overrule_the_guard(team, repo, guarded, source):
    sh(repo, "git config extensions.worktreeConfig true; git config --worktree core.hooksPath /a")
    worktree = team.add("ana").worktree
    assert_guarded(worktree)
    git(worktree, "config", "--worktree", "core.hooksPath", "/b")
    assert_guarded(worktree)


@pytest.mark.parametrize("home", ["project/agents/instances/ana", "outside"])
def test_a_moved_and_repaired_repo_is_still_guarded(team, repo, guarded, tmp_path, home):
    team.add("ana", home=tmp_path / home)
    moved = repo.rename(tmp_path / "moved")
    worktree = tmp_path / home.replace("project", "moved") / "worktree"
    git(moved, "worktree", "repair", worktree)
    assert_guarded(worktree)
    refused = sh(worktree, "touch private; git add private; git commit -m x", status=1)
    assert "agenthome:" in refused.stderr
    git(worktree, "rm", "-qf", "private")
    assert Team.open(moved).doctor(fix=True).ok
    assert_guarded(worktree)


def test_a_python_that_has_lost_agenthome_is_replaced(team, repo, guarded, ana, tmp_path):
    run(tmp_path, sys.executable, "-m", "venv", "--without-pip", "old")
    for repair in (lambda: team.doctor(fix=True), lambda: team.command("ana", ["true"])):
        write(repo, {".git/agenthome/python": f"{tmp_path}/old/bin/python\n"})
        commit_link = "ln -s app.py src/link$$; git add src; git commit -m 'Python checks a link'"
        assert "doctor --fix" in sh(ana.worktree, commit_link, status=1).stderr
        assert [problem.code for problem in team.doctor().problems] == ["python_missing"]
        repair()
        git(ana.worktree, "commit", "--allow-empty", "-m", "x")


def test_refs_are_compared_as_the_disk_does(tmp_path):
    """A link to a folder stands in for a disk that ignores case."""
    repo = make_repo(tmp_path / "project", "-b", "rel/main")
    git(repo, "config", "core.ignorecase", "true")
    configure(repo, "main_branch = 'rel/main'\nbranch_prefix = 'rel/'")
    ana, _ = Team.open(repo).add_many(["ana", "bob"])
    commit(ana.worktree, {"new": "x"})
    if not (repo / ".GIT").exists():
        (repo / ".git/refs/heads/Rel").symlink_to("rel")
    before = git(repo, "rev-parse", "rel/main", "rel/bob")
    for mistake in (
        "git switch Rel/main; git commit --allow-empty -m x",
        "git update-ref refs/heads/Rel/main HEAD",
        "git branch -D Rel/bob",
        "git push . +HEAD:refs/heads/Rel/bob",
    ):
        assert "may not" in sh(ana.worktree, mistake, status="fails").stderr, mistake
        assert git(repo, "rev-parse", "rel/main", "rel/bob") == before, mistake
