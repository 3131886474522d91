import pytest
from helpers import (
    as_agent,
    commit,
    configure,
    git,
    raises,
    said,
    sh,
)

CARRYING = {
    "base": "true",
    "merge": "git merge ana",
    "rebase": "git merge ana; git rebase main",
    "cherry-pick": "git cherry-pick ana",
    "amend": "git merge ana; echo y >> anas; git commit -a --amend --no-edit",
}


@pytest.mark.parametrize("settings", ["", "agent_author = false"])
def test_landing_one_agent_never_lands_anothers_commits(team, repo, settings):
    configure(repo, settings)
    commit(team.add("ana").worktree, {"anas": "x"}, "ana's work")
    others = [team.add(name, base="ana" if name == "base" else None) for name in CARRYING]
    commit(repo, {"later": "x"})
    for agent in others:
        sh(agent.worktree, CARRYING[agent.name])
        commit(agent.worktree, {agent.name: "x"}, f"Work of {agent.name}")
        with raises(3, "carries_others_work", "1 unlanded commit of ana's", "Land ana first"):
            team.land(agent.name, dry_run=agent.name == "base")
    assert team.land("ana").paths == ("anas",)
    for name in CARRYING.keys() - {"amend"}:  # That one now conflicts.
        assert team.land(name, dry_run=True).paths == (name,)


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
    ana, _ = team.add_many(["ana", "bob"], base=git(repo, "rev-parse", "develop"))
    commit(ana.worktree, {"anas": "x"})
    assert team.land("ana").paths == ("anas", "d")
    assert f"2 commits from its base, {ana.base[:10]}" in said(events, "warning")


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
