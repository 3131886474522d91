"""The lease is checked on the agent's commits, and again on their merge with main."""

from helpers import commit, git, main_now, raises, sh
from leases import CHANGES


def test_a_forbidden_file_does_not_land_in_the_history(leased, team, repo, ana):
    commit(ana.worktree, {"src/new.py": "x"})
    sh(ana.worktree, CHANGES["forbidden, then deleted"][0])
    before = main_now(repo)
    with raises(1, "lease_broken", ".env", "history"):
        team.land("ana")
    assert main_now(repo) == before


def test_an_edit_does_not_follow_mains_rename_out_of_the_lease(leased, team, repo, ana):
    commit(ana.worktree, {"src/app.py": "one\ntwo\nthree\nfour\n"})
    git(repo, "mv", "src/app.py", "docs/app.py")
    git(repo, "commit", "-qm", "Move it")
    before = main_now(repo)
    assert team.check_lease("ana").ok
    with raises(1, "lease_broken", "docs/app.py"):
        team.land("ana")
    assert main_now(repo) == before
