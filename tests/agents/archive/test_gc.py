from helpers import (
    configure,
    git,
    raises,
)


def test_gc_removes_the_logs_of_each_agent_that_had_a_name(team, repo):
    configure(repo, "[hooks]\nidentity_create = 'test $AGENTHOME_NAME != failed'")
    with raises(4, "hook_failed"):
        team.add("failed")
    for _ in range(2):
        team.add("ana")
        team.retire("ana")
    team.add("ana")
    team.gc()
    assert len(list(repo.glob(".git/agenthome/state/*"))) == 4
    assert [found.removed for found in team.gc(older_than=0)] == [True, True]
    assert len(list(repo.glob(".git/agenthome/state/*/logs/identity_create.log"))) == 1
    assert len(list(repo.glob(".git/agenthome/state/*"))) == 1
    assert git(repo, "for-each-ref", "refs/agenthome") == ""


def test_gc_keeps_the_ref_of_a_submitted_revert(team, repo):
    for owner in ("reverts", "gone"):
        git(repo, "update-ref", f"refs/agenthome/submitted/{owner}/1", "main")
    team.gc(older_than=0)
    left = git(repo, "for-each-ref", "--format=%(refname)", "refs/agenthome")
    assert left == "refs/agenthome/submitted/reverts/1"
