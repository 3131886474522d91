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
    sh,
    write,
)

pytestmark = pytest.mark.git_facing


def test_branches_that_pass_alone_and_fail_together(team, repo):
    commit(repo, {".worktreeinclude": ".env"})
    write(repo, {".env": "x"})
    check = "test -e .env && test -e build/dep && ! { test -e ana && test -e bob; }"
    configure(repo, f"[hooks]\nsetup = 'mkdir build; touch build/dep'\n[land]\ncheck = '{check}'")
    for agent in team.add_many(["ana", "bob"]):
        commit(agent.worktree, {agent.name: "x"})
        sh(agent.worktree, check)
    cli(repo, "land", "ana")
    before = main_now(repo)
    assert cli_json(repo, "land", "bob", status=1)["error"]["code"] == "check_failed"
    assert main_now(repo) == before
    assert_only(repo, "ana", "bob")


def test_if_main_moves_the_merge_is_checked_again(team, repo, ana, tmp_path):
    move = 'cd "$AGENTHOME_MAIN"; touch moved; git add moved; git commit -m moved'
    configure(repo, f"[land]\ncheck = 'echo >> {tmp_path}/runs; test -e moved || {{ {move}; }}'")
    commit(ana.worktree, {"new": "x"})
    team.land("ana")
    assert (tmp_path / "runs").read_text() == "\n\n"
    assert (repo / "moved").exists() and (repo / "new").exists()


@pytest.mark.parametrize("name", ["agenthome.toml", "agent-lease.json"])
def test_a_broken_file_of_ours_does_not_land(team, ana, name):
    commit(ana.worktree, {name: "[[["})
    with raises(1, "check_failed", name):
        team.land("ana")


@pytest.mark.parametrize("cache", ["user/.cache", "project/build"])
def test_the_check_cannot_load_mains_dependencies(team, node_project, tmp_path, monkeypatch, cache):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / cache))
    configure(node_project, f"[land]\ncheck = 'pwd > {tmp_path}/where; node check.js'")
    commit(team.add("ana").worktree, {"sum/index.js": "broken("})
    with raises(1, "check_failed") as caught:
        team.land("ana")
    assert "Cannot find module 'sum'" in Path(caught.value.details["log"]).read_text()
    where = Path((tmp_path / "where").read_text().strip())
    assert not where.is_relative_to(node_project) and not where.parent.exists()


@pytest.mark.parametrize("options", ["src", "--sparse-index src", "--no-cone /src/ /*.toml"])
def test_the_check_sees_the_whole_tree(team, repo, options):
    configure(repo, "[land]\ncheck = 'test -e docs/guide.md && git diff --quiet HEAD'")
    git(repo, "sparse-checkout", "set", *options.split())
    commit(team.add("ana").worktree, {"src/app.py": "x"})
    assert team.land("ana").paths == ("src/app.py",)
    assert not (repo / "docs").exists()


@pytest.mark.parametrize("homes", ["", "agents/instances", "~/.homes"])
def test_the_check_runs_below_no_dot_folder(team, repo, homes):
    configure(repo, f"homes_dir = '{homes}'\nland.check = 'case $PWD in */.*) false; esac'")
    commit(team.add("ana").worktree, {"new": "x"})
    assert team.land("ana").evidence == "tested"
