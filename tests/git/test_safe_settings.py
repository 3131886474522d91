"""Git's `safe.directory` and `safe.bareRepository`."""

import os

import pytest
from helpers import commit, git, lacking, raises, run

from agenthome import Team


@pytest.mark.parametrize("kind", ["checkout", "bare"])
def test_safe_directory_is_needed_and_safe_bare_repository_is_no_obstacle(repo, tmp_path, kind):
    if os.getuid():
        lacking("making another user's files needs root")
    if kind == "bare":
        git(tmp_path, "clone", "--bare", repo, repo := tmp_path / "bare.git")
    run(repo, "chown", "-R", "1234", ".")
    with raises(4, "git_failed", "safe.directory"):
        Team.open(repo).add("ana")
    git(tmp_path, "config", "--global", "safe.directory", repo)
    git(tmp_path, "config", "--global", "safe.bareRepository", "explicit")
    team = Team.open(repo)
    commit(team.add("ana").worktree, {"new": "x"})
    team.retire("ana")
    team.restore("ana")
    assert team.land("ana").paths == ("new",) and team.doctor().ok
    team.retire("ana")
