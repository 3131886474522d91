from helpers import (
    assert_only,
    branches,
    commit,
    git,
    sh,
    write,
)


def test_merged_sees_each_kind_of_merge_and_takes_no_one_else(team, repo):
    names = ["merge", "squash", "rebase", "dirty", "open", "idle", "follower"]
    agents = dict(zip(names, team.add_many(names), strict=True))
    for name in names[:5]:
        commit(agents[name].worktree, {f"{name}1": name})
        commit(agents[name].worktree, {f"{name}2": name})
    sh(repo, "git merge merge; git merge --no-edit dirty; git cherry-pick main..rebase")
    sh(repo, "git merge --squash squash; git commit -m squashed")
    commit(repo, {"rebase1": "edited since"})
    git(agents["follower"].worktree, "merge", "main")
    write(agents["dirty"].worktree, {"new": "x"})
    retired = team.retire_all(merged=True, force=True)
    assert [agent.name for agent in retired] == ["merge", "rebase", "squash"]
    assert_only(repo, "dirty", "open", "idle", "follower")
    team.retire_all(force=True)
    assert branches(repo) == ["main", "open"]


def test_near_misses_are_not_merged(team, repo):
    sh(repo, "git switch -c feat; echo > feat; git add .; git commit -m feat; git switch main")
    spaces, side = team.add_many(["spaces", "side"])
    team.add("based", base="feat")
    commit(spaces.worktree, {"a.py": "        b()\n"})
    sh(repo, "git cherry-pick -x spaces; git merge --squash feat; git commit -m squashed")
    sh(spaces.worktree, "echo '    b()' > a.py; git commit -a --amend --no-edit")
    sh(
        side.worktree,
        "git switch -c s; git commit --allow-empty -m x; git switch -; git merge main",
    )
    assert team.retire_all(merged=True) == []
    assert team.retire("spaces").branch_kept
