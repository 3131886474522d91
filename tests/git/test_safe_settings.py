"""Git's `safe.directory` and `safe.bareRepository`."""

import os

import pytest
from helpers import (
    commit,
    git,
    lacking,
    raises,
    run,
)

from agenthome import Team

pytestmark = pytest.mark.git_facing


def whole_life(team):
    commit(team.add("ana").worktree, {"new": "x"})
    team.retire("ana")
    team.restore("ana")
    assert team.land("ana").paths == ("new",) and team.doctor().ok
    team.retire("ana")


@pytest.mark.parametrize("kind", ["checkout", "bare"])
def test_a_repo_of_another_users_needs_safe_directory_and_no_more(repo, tmp_path, kind):
    if os.getuid():
        lacking("making another user's files needs root")
    if kind == "bare":
        git(tmp_path, "clone", "--bare", repo, repo := tmp_path / "bare.git")
    run(repo, "chown", "-R", "1234", ".")
    with raises(4, "git_failed", "safe.directory"):
        Team.open(repo).add("ana")
    git(tmp_path, "config", "--global", "safe.directory", repo)
    whole_life(Team.open(repo))


@pytest.mark.parametrize("kind", ["checkout", "bare"])
def test_git_may_be_told_to_find_no_bare_repos(repo, tmp_path, kind):
    if kind == "bare":
        git(tmp_path, "clone", "--bare", repo, repo := tmp_path / "bare.git")
    git(tmp_path, "config", "--global", "safe.bareRepository", "explicit")
    whole_life(Team.open(repo))
