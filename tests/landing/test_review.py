from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import (
    as_agent,
    brief,
    cli,
    commit,
    configure,
    deliver,
    eventually,
    git,
    listed,
    need,
    raises,
    run,
    said,
    sh,
    write,
)

from agenthome import Team


@pytest.fixture
def committed(ana):
    return commit(ana.worktree, {"a": "first\n"})


@pytest.fixture
def delivered(team, ana):
    deliver(team, "ana", {"a": "first\n"}, "Add ``` a")


@pytest.fixture
def rex(team):
    return team.add("rex", "reviewer")


def test_diff_shows_what_would_land(team, repo, ana):
    commit(ana.worktree, {"src/app.py": "one\r\n\x1b[31m\nthree\n", "key": "s3cret-value"})
    commit(repo, {"README.md": "main's own\n"})
    write(ana.worktree, {"loose": "x"})
    team.set_secret("ana", "TOKEN", "s3cret-value")
    result = team.diff("ana")
    assert result.paths == ("key", "src/app.py") and "+[TOKEN]" in result.patch
    assert result.uncommitted_paths == ("loose",)
    run(repo, "sh", "-c", "agenthome diff ana | git apply")
    assert (repo / "src/app.py").read_bytes() == (ana.worktree / "src/app.py").read_bytes()
    commit(repo, {"src/app.py": "other\n"})
    assert team.diff("ana").conflicts == ("src/app.py",) and "-two" in team.diff("ana").patch


def test_an_approval_is_for_one_commit(team, repo, ana, delivered, rex):
    configure(repo, "land.review = true")
    with raises(1, "review_required", "review request ana"):
        team.land("ana")
    assert listed(team, "ana").task == "verified"
    asked = team.request_review("ana", "rex")
    assert team.request_review("ana", "rex") == asked and len(team.tasks()) == 2
    assert asked.commit in brief(rex) and "````text\nAdd ``` a\n````" in brief(rex)
    deliver(team, "ana", {"a": "slipped in\n"})
    assert "branch is now at" in as_agent(team, "rex", "agenthome review approve ana").stderr
    assert team.wait(["rex"], timeout=0).ok
    with raises(1, "review_required"):
        team.land("ana")
    team.request_review("ana", "rex")
    Team.open(rex.home).approve("ana")
    team.retire("rex")
    assert team.land("ana").paths == ("a",)


def test_a_land_warns_of_work_that_came_after_an_approval(team, repo, ana, committed, events):
    team.approve("ana")
    commit(repo, {"other": "x"})
    team.sync("ana")
    team.land("ana", check_only=True)
    assert "was approved" not in said(events, "warning")
    commit(ana.worktree, {"unread": "x"})
    assert "unread" in team.land("ana").paths and "was approved" in said(events, "warning")


def test_a_reviewer_can_name_its_head_and_need_not_switch_back(team, ana, committed, rex):
    team.request_review("ana", "rex")
    reviewer = Team.open(rex.home)
    with raises(2, "unknown_commit", "unlanded commits"):
        reviewer.reject("ana", "No", commit="HEAD")
    git(rex.worktree, "switch", "-q", "--detach", "ana")
    assert reviewer.reject("ana", "No", commit="HEAD").commit == committed
    fix = commit(ana.worktree, {"a": "fixed\n"})
    assert team.request_review("ana", "rex").commit == fix


def test_a_rejection_blocks_the_land_and_goes_back(team, repo, ana, delivered, rex):
    team.request_review("ana", "rex")
    Team.open(rex.home).reject("ana", "Wrong.\n\n# Really")
    assert listed(team, "ana").task == "failed" and "```text\nWrong.\n\n# Really\n```" in brief(ana)
    commit(repo, {"b": "b"})
    team.sync("ana")
    Team.open(ana.home).done()
    with raises(1, "rejected", "rex rejected"):
        team.land("ana")
    deliver(team, "ana", {"a": "fixed\n"})
    assert team.land("ana").paths == ("a",)
    assert team.land("ana").paths == ()


REWRITES = [
    "git commit --allow-empty -m again",
    "git rebase main",
    "git merge main; git commit --allow-empty -m again",
    "git merge main; git reset --soft main; git commit -m squashed",
    "echo more >> a; git commit -am more; git revert --no-edit HEAD",
    "git commit --amend -m reworded; git reflog expire --expire=now --all; git gc --prune=now",
]


def test_a_rejection_stands_while_the_change_is_the_same(team, repo, ana, committed):
    team.reject("ana", "Wrong.")
    commit(repo, {"b": "b"})
    for rewrite in REWRITES:
        sh(ana.worktree, f"git reset --hard {committed}; {rewrite}")
        with raises(1, "rejected", "Wrong."):
            team.land("ana")
    sh(ana.worktree, "echo fixed > a; git commit -a --amend --no-edit")
    assert team.land("ana").paths == ("a",)


@pytest.mark.parametrize("how", ["merge", "rebase"])
def test_resolving_a_conflict_is_no_fix(team, repo, ana, committed, how):
    team.reject("ana", "Wrong.")
    commit(repo, {"a": "main's\n"})
    resolve = f"echo both > a; git add a; GIT_EDITOR=true git {how} --continue"
    sh(ana.worktree, f"git {how} main || {{ {resolve}; }}; git commit --amend -m reworded")
    with raises(1, "rejected"):
        team.land("ana")
    commit(ana.worktree, {"a": "fixed\n"}, "Fix it")
    assert team.land("ana").paths == ("a",)


def test_a_rejection_goes_with_the_branch_to_another_agent(team, committed):
    team.reject("ana", "Wrong.")
    team.retire("ana", force=True)
    sh(team.add("bob", base="ana").worktree, "git commit --amend -m mine")
    with raises(1, "rejected", "Wrong."):
        team.land("bob")
    team.approve("bob")
    assert team.land("bob").paths == ("a",)


def test_verify_warns_and_leaves_the_note_while_a_rejection_stands(team, ana, delivered, events):
    team.reject("ana", "Too slow.")
    rejected = brief(ana)
    assert team.verify("ana").ok and "Too slow." in said(events, "warning")
    assert brief(ana) == rejected
    events.clear()
    team.approve("ana")
    assert team.verify("ana").ok and not said(events, "warning") and "Too slow." not in brief(ana)


def test_a_damaged_review_stops_the_land_and_not_verify(team, repo, delivered):
    team.reject("ana", "Too slow.")
    (review,) = repo.glob(".git/agenthome/state/*/reviews/*.json")
    review.write_text("damaged")
    assert team.verify("ana").ok
    with raises(2, "damaged_record", review.name):
        team.land("ana")


def test_only_a_person_overrides_anothers_rejection(team, repo, committed, rex):
    cora = team.add("cora", "coordinator")
    team.request_review("ana", "rex")
    Team.open(rex.home).reject("ana", "No.")
    Team.open(cora.home).approve("ana")
    with raises(1, "rejected"):
        team.land("ana")
    assert "Approved ana's commit" in cli(repo, "review", "approve", "ana").stdout
    assert team.land("ana").paths == ("a",)


def test_who_may_not_review(team, ana, committed):
    cora = team.add("cora", "coordinator")
    with raises(2, "nothing_to_review"):
        team.request_review("cora", "ana")
    commit(cora.worktree, {"c": "c"})
    for author in (ana, cora):
        with raises(3, "own_work"):
            Team.open(author.home).approve(author.name)
    with raises(3, "own_work"):
        team.request_review("ana", "ana")
    with raises(3, "not_allowed"):
        Team.open(ana.home).approve("cora")
    with raises(2, "usage"):
        team.reject("ana", " ")


def test_a_sandboxed_reviewer_can_read_and_reject(team, ana, delivered):
    need("bwrap")
    team.add("sam", "reviewer", sandbox=True)
    team.request_review("ana", "sam")
    said_so = as_agent(
        team, "sam", "agenthome diff ana && agenthome review reject ana --note Wrong."
    )
    assert "+first" in said_so.stdout and team.wait(["sam"], timeout=0).ok
    team.retire("sam")
    team.gc(older_than=0)
    with raises(1, "rejected"):
        team.land("ana")
    assert "Wrong." in brief(ana)


def test_a_rejection_during_the_check_stops_the_land(team, repo, committed, tmp_path):
    decided = f"ls {repo}/.git/agenthome/state/*/reviews/review-*"
    configure(
        repo, f"land.check = 'touch {tmp_path}/checking; until {decided}; do sleep 0.1; done'"
    )
    with ThreadPoolExecutor() as pool:
        landing = pool.submit(team.land, "ana")
        eventually((tmp_path / "checking").exists)
        team.reject("ana", "Wait.")
    assert landing.exception().code == "rejected" and not (repo / "a").exists()


def test_rejected_work_that_a_person_merges_is_landed_for_land_too(team, repo, ana):
    deliver(team, "ana", {"a": "first"}, "Add it", outputs=["worktree/a"])
    assert team.verify("ana").ok
    team.reject("ana", "Too slow.")
    git(repo, "merge", "ana")
    assert team.land("ana").paths == ()
    assert [task.state for task in team.tasks()] == ["landed"]


def test_a_reviewer_that_has_given_its_verdict_can_take_a_task(team, committed, rex):
    team.request_review("ana", "rex")
    with raises(3, "task_open"):
        team.assign("rex", "Something else")
    Team.open(rex.home).approve("ana")
    team.assign("rex", "Something else")
    assert [task.state for task in team.tasks()] == ["verified", "assigned"]
