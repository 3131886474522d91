import os
from pathlib import Path

import pytest
from helpers import (
    assert_only,
    cli,
    cli_json,
    commit,
    configure,
    git,
    main_now,
    raises,
    script,
    write,
)


def test_branches_that_pass_alone_and_fail_together(team, repo):
    commit(repo, {".worktreeinclude": ".env"})
    write(repo, {".env": "x"})
    is_ready = "test -e .env && test -e build/dep && case $PWD in */.*) false; esac"
    check = f"{is_ready} && ! {{ test -e ana && test -e bob; }}"
    configure(repo, f"[hooks]\nsetup = 'mkdir build; touch build/dep'\n[land]\ncheck = '{check}'")
    for agent in team.add_many(["ana", "bob"]):
        commit(agent.worktree, {agent.name: "x"})
    cli(repo, "land", "ana")
    before = main_now(repo)
    error = cli_json(repo, "land", "bob", status=1)["error"]
    assert error["code"] == "check_failed" and error["hint"].count("Main is unchanged.") == 1
    assert main_now(repo) == before
    assert_only(repo, "ana", "bob")


def test_the_check_cannot_load_mains_dependencies(team, node_project, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(node_project / "build"))
    configure(node_project, f"[land]\ncheck = 'pwd > {tmp_path}/where; node check.js'")
    commit(team.add("ana").worktree, {"sum/index.js": "broken("})
    with raises(3, "main_is_red") as caught:
        team.land("ana")
    assert "Cannot find module 'sum'" in Path(caught.value.details["log"]).read_text()
    where = Path((tmp_path / "where").read_text().strip())
    assert not where.is_relative_to(node_project) and not where.parent.exists()


@pytest.mark.parametrize("options", ["--sparse-index src", "--no-cone /src/ /*.toml"])
def test_the_check_sees_the_whole_tree(team, repo, options):
    configure(repo, "[land]\ncheck = 'test -e docs/guide.md && git diff --quiet HEAD'")
    git(repo, "sparse-checkout", "set", *options.split())
    commit(team.add("ana").worktree, {"src/app.py": "x"})
    assert team.land("ana").paths == ("src/app.py",)
    assert not (repo / "docs").exists()


@pytest.mark.parametrize("homes", ["agents/instances", "~/.homes"])
def test_the_check_runs_below_no_dot_folder(team, repo, homes):
    configure(repo, f"homes_dir = '{homes}'\nland.check = 'case $PWD in */.*) false; esac'")
    commit(team.add("ana").worktree, {"new": "x"})
    assert team.land("ana").evidence == "tested"


@pytest.mark.parametrize("folder", ["bin", "node_modules/.bin"])
def test_checks_do_not_run_mains_programs_from_path(team, repo, monkeypatch, folder):
    script(repo / folder / "selftest", "true")
    git(repo, "add", ".")
    configure(repo, "[land]\ncheck = 'selftest'")
    monkeypatch.setenv("PATH", f"{repo / folder}{os.pathsep}{os.environ['PATH']}")
    ana = team.add("ana")
    team.assign("ana", "x", checks=["selftest"])
    commit(ana.worktree, {"bin/selftest": "#!/bin/sh\nfalse"})
    assert not team.verify("ana").checks[0].ok
    team.cancel("ana")
    with raises(1, "check_failed") if folder == "bin" else raises(3, "main_is_red", "not found"):
        team.land("ana")


def test_the_checks_setup_leaves_the_leads_hooks_and_config(team, repo, ana, tmp_path):
    """These are what husky and pre-commit do."""
    install = "git config core.hooksPath .husky; pwd > $(git rev-parse --git-common-dir)/hooks/a"
    check = 'test "$(git config core.hooksPath)" = .husky'
    configure(repo, f"[hooks]\nsetup = '{install}'\n[land]\ncheck = '{check}'")
    write(repo, {".git/hooks/a": "the lead's"})
    commit(ana.worktree, {"new": "x"})
    team.land("ana")
    git(repo, "config", "core.hooksPath", status=1)
    assert (repo / ".git/hooks/a").read_text() == "the lead's"
