import pytest
from helpers import (
    commit,
    configure,
    git,
    raises,
    said,
    sh,
    slow_except,
)

pytestmark = pytest.mark.git_facing


CARRYING = {
    "base": "true",
    "merge": "git merge ana",
    "rebase": "git merge ana; git rebase main",
    "cherry-pick": "git cherry-pick ana",
    "amend": "git merge ana; echo y >> anas; git commit -a --amend --no-edit",
}


@pytest.mark.parametrize("settings", slow_except(["", "agent_author = false"], ""))
@pytest.mark.parametrize("how", CARRYING)
def test_landing_one_agent_never_lands_anothers_commits(team, repo, how, settings):
    configure(repo, settings)
    commit(team.add("ana").worktree, {"anas": "x"}, "ana's work")
    bob = team.add("bob", base="ana" if how == "base" else None)
    commit(repo, {"later": "x"})
    sh(bob.worktree, CARRYING[how])
    commit(bob.worktree, {"bobs": "x"})
    for dry_run in (True, False):
        with raises(3, "carries_others_work", "1 unlanded commit of ana's", "Land ana first"):
            team.land("bob", dry_run=dry_run)
    assert team.land("ana").paths == ("anas",)
    if how != "amend":  # That one now conflicts.
        assert team.land("bob").paths == ("bobs",)


def test_a_teammates_commits_stay_its_own_after_a_reset_and_land_by_a_squash(team, ana):
    commit(ana.worktree, {"anas": "x"})
    commit(team.add("bob", base="ana").worktree, {"bobs": "x"}, "bob's work")
    attempt = team.reset_lease("ana").commit
    with raises(3, "carries_others_work"):
        team.land("bob")
    git(ana.worktree, "merge", attempt)
    team.land("ana", squash=True)
    assert team.land("bob").paths == ("bobs",)


def test_commits_from_another_base_are_named_and_belong_to_no_agent(team, repo, events):
    sh(repo, "git switch -qc develop; git commit --allow-empty -m a; echo x > d; git add d")
    sh(repo, "git commit -m d; git switch -q main")
    ana, _ = team.add_many(["ana", "bob"], base="develop")
    commit(ana.worktree, {"anas": "x"})
    assert team.land("ana").paths == ("anas", "d")
    assert "2 commits from its base, develop" in said(events, "warning")
