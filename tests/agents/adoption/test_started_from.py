"""An adopted worktree's work lands on the branch that it was made from."""

import pytest
from helpers import commit, git, raises, sh


@pytest.fixture(autouse=True)
def develop(repo):
    git(repo, "switch", "-qc", "develop")
    commit(repo, {"unreleased": "x"})
    git(repo, "switch", "-q", "main")


@pytest.mark.parametrize("start", ["develop", "origin/develop"])
def test_the_reflog_names_the_branch(team, repo, origin, tmp_path, start):
    sh(repo, f"git push -q origin develop; git worktree add -q -b fix {tmp_path}/fix {start}")
    commit(tmp_path / "fix", {"fix": "x"})
    team.adopt(tmp_path / "fix")
    landed = team.land("fix")
    assert (landed.branch, landed.paths) == ("develop", ("fix",))


@pytest.mark.parametrize("how", ["-b fix", "--detach"])
def test_a_person_says_where_if_git_does_not_know(team, repo, tmp_path, how):
    sh(repo, f"git switch -q develop; git worktree add -q {how} {tmp_path}/fix; git switch -q main")
    commit(tmp_path / "fix", {"fix": "x"})
    with raises(2, "ambiguous", "--base develop"):
        team.adopt(tmp_path / "fix")
    assert team.adopt(tmp_path / "fix", base="develop").lands_on == "develop"


@pytest.mark.parametrize("start", ["", "main", "origin/main"])
def test_other_branches_do_not_keep_it_from_main(team, repo, origin, tmp_path, start):
    sh(repo, f"git worktree add -q -b fix {tmp_path}/fix {start}")
    commit(tmp_path / "fix", {"fix": "x"})
    assert team.adopt(tmp_path / "fix").lands_on is None


@pytest.mark.parametrize(
    "since",
    [
        "git merge -q develop",
        "git merge -q --squash develop && git commit -qm Squash",
        "git -C ../fix rebase -q --onto main develop",
    ],
)
def test_the_reflog_does_not_count_once_it_is_out_of_date(team, repo, since):
    git(repo, "worktree", "add", "-qb", "fix", "../fix", "develop")
    commit(repo.parent / "fix", {"fix": "x"})
    sh(repo, since)
    assert team.adopt(repo.parent / "fix").lands_on is None


def test_a_copy_of_its_branch_is_no_reason_to_ask(team, repo):
    git(repo, "worktree", "add", "-qb", "fix", "../fix")
    git(repo, "branch", "backup", commit(repo.parent / "fix", {"fix": "x"}))
    assert team.adopt(repo.parent / "fix").lands_on is None


def test_a_branch_that_only_the_remote_has_is_a_reason(team, repo, origin):
    sh(repo, "git push -q origin develop; git branch -qD develop")
    git(repo, "worktree", "add", "-q", "--detach", "../fix", "origin/develop")
    with raises(2, "ambiguous", "--base origin/develop"):
        team.adopt(repo.parent / "fix")
