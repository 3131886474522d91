"""A land reads each thing once, and its check neither uses nor changes the lead's checkout."""

import os

import pytest
from helpers import as_agent, commit, configure, git, raises, said, script, sh, write

from agenthome import Team

pytestmark = pytest.mark.git_facing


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
    with raises(1, "check_failed"):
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


@pytest.mark.parametrize(("checks", "looks"), [([], 1), (["true"], 2)])
@pytest.mark.parametrize("dry_run", [False, True])
def test_a_land_looks_at_the_worktree_once_and_again_after_checks(
    team, repo, ana, tmp_path, monkeypatch, checks, looks, dry_run
):
    commit(repo, {"agent-lease.json": '{"forbidden": [".env"]}'})
    team.assign("ana", "x", outputs=["worktree/new"], checks=checks)
    commit(ana.worktree, {"new": "x"})
    Team.open(ana.home).done()
    monkeypatch.setenv("GIT_TRACE2_EVENT", str(tmp_path / "trace"))
    assert team.land("ana", dry_run=dry_run).paths == ("new",)
    starts = [row for row in (tmp_path / "trace").read_text().splitlines() if '"start"' in row]
    statuses = [row for row in starts if '"status"' in row and str(ana.worktree) in row]
    assert len(statuses) == (1 if dry_run else looks)


def test_a_dry_run_goes_through_the_gates_on_the_merge_too(team, ana):
    commit(ana.worktree, {"agenthome.toml": "["})
    with raises(1, "check_failed", "agenthome.toml"):
        team.land("ana", dry_run=True)


def test_a_stack_lands_once_its_base_has_with_later_commits_in_a_squash(team, ana):
    commit(ana.worktree, {"g": "one"}, "one")
    bob = team.add("bob", base="ana")
    commit(bob.worktree, {"b": "x"}, "bob's")
    commit(ana.worktree, {"g": "two"}, "two")
    team.land("ana", squash=True)
    git(bob.worktree, "merge", "--no-edit", "-X", "theirs", "main")
    assert team.land("bob").paths == ("b",)


def test_a_teammates_commit_from_another_worktree_is_refused_until_it_retires(team, ana, events):
    commit(ana.worktree, {"first": "x"}, "first")
    team.land("ana")
    work = (
        "git worktree add -b side $HOME/w; git -C $HOME/w commit --allow-empty -m w; git merge side"
    )
    as_agent(team, "ana", work)
    sh(team.add("bob").worktree, "git merge ana")
    with raises(3, "carries_others_work"):
        team.land("bob")
    team.retire("ana")
    team.land("bob")
    assert "1 commit by ana, who has retired" in said(events, "warning")


def test_a_task_whose_checks_left_files_is_failed_and_not_stale(team, repo, ana):
    configure(repo, "[land]\ncheck = 'false'")
    team.assign("ana", "x", checks=["echo x > coverage.out"])
    commit(ana.worktree, {"new": "x"})
    Team.open(ana.home).done()
    with raises(1, "check_failed"):
        team.land("ana")
    assert team.agents()[0].task == "failed"
