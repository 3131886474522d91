from helpers import (
    commit,
    git,
    sh,
)


def test_ahead_and_behind_agree_with_git(team, repo):
    a, b, c, _ = team.add_many(["a", "b", "c", "d"])
    for number in range(3):
        for where in (a.worktree, repo, b.worktree):
            commit(where, {f"{where.parent.name}{number}": ""})
        sh(b.worktree, "git merge --no-edit main a")
    sh(c.worktree, "git switch --orphan x; git commit --allow-empty -m root; git switch -C c")
    for _ in ("with an unrelated branch", "without"):
        for agent in team.agents():
            counts = git(repo, "rev-list", "--left-right", "--count", f"{agent.name}...main")
            assert f"{agent.ahead}\t{agent.behind}" == counts
        team.retire("c")
