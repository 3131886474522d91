"""Strategies, other branches and reverts, for an agent on a host."""

import pytest
from helpers import commit, git, sh

pytestmark = [pytest.mark.slow, pytest.mark.hosts]


def test_work_for_a_release_is_rebased_landed_reverted_and_copied(use, team, repo, out):
    use("land.strategy = 'rebase'", box="ssh")
    git(repo, "branch", "release")
    main = commit(repo, {"next": "x"})
    team.add("ana", host="box", base="release")
    team.assign("ana", "Fix it")
    out("echo bad > a; git add a; git commit -qm A; echo x > b")
    sh(repo, "git switch -q release; echo 1 > VERSION; git add .; git commit -qm 1; git switch -")
    assert team.sync("ana").paths == ("VERSION",)
    assert team.land("ana", commit=True).paths == ("a", "b")
    assert git(repo, "log", "-3", "--format=%an %s", "release") == "ana Fix it\nana A\nLead 1"

    assert team.revert("ana", reason="It is bad").goes_to == "agent"
    out("grep -q 'It is bad' ../TASK.md; echo good > a; git commit -qam Good; agenthome task done")
    assert team.land("ana", strategy="squash").paths == ("a", "b")
    assert git(repo, "rev-parse", "main") == main
    assert team.land("ana", into="main").paths == ("a", "b")
    assert out("git rev-parse HEAD").strip() == git(repo, "rev-parse", "main")
    assert team.retire("ana").branch_kept is False
