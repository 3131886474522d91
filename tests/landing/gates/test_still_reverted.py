"""Reverted work comes back only with its fix, and takes nobody else's work with it."""

import pytest
import scripted_worker
from helpers import commit, deliver, git, need, raises, said, sh


def app(**lines):
    """A file of thirty lines. `l2="x"` replaces the second."""
    return {"app": "".join(f"{lines.get(f'l{n}', f'line {n}')}\n" for n in range(1, 31))}


@pytest.fixture
def landed(team, repo):
    """The commit with which ana has landed a bad second line."""
    commit(repo, app())
    team.add("ana")
    deliver(team, "ana", app(l2="bad"), "Add a feature")
    return team.land("ana").after


@pytest.mark.parametrize("edit", [{"manual": "x"}, app(l2="bad", l15="next")])
def test_it_does_not_come_back_with_the_next_task(team, repo, landed, edit):
    team.revert("ana", reason="It breaks")
    team.cancel("ana")
    commit(repo, app(l29="mine"))
    deliver(team, "ana", edit, "Write docs")
    with raises(1, "still_reverted", "It breaks"):
        team.land("ana")
    team.approve("ana")
    assert "app" in team.land("ana").paths


def test_a_new_task_may_fix_its_lines(team, repo, ana):
    deliver(team, "ana", {"a": "bad", "b": "x"}, "Add a feature")
    team.land("ana")
    team.revert("ana")
    team.cancel("ana")
    deliver(team, "ana", {"a": "good"}, "Fix the feature")
    assert team.land("ana").paths == ("a", "b")


@pytest.mark.parametrize("step", ["git reset -q --soft main", "echo two >> log"])
def test_tidying_or_a_neighbouring_edit_does_not_hide_it(team, repo, ana, step):
    deliver(team, "ana", {"bad": "x", "log": "one\n"}, "Add a feature")
    team.land("ana")
    team.revert("ana")
    team.cancel("ana")
    team.assign("ana", "Write docs")
    sh(ana.worktree, f"{step}; echo x > manual; git add .; git commit -qm Docs")
    with raises(1, "still_reverted"):
        team.land("ana")


def test_work_with_no_task_may_be_fixed_in_a_task(team, repo, ana, events):
    commit(repo, app())
    team.sync("ana")
    commit(ana.worktree, app(l2="feature"))
    team.land("ana")
    team.revert("ana", reason="It has no guard")
    deliver(team, "ana", app(l2="feature", l20="guard"), "Add a guard")
    assert team.land("ana").paths == ("app",) and "It has no guard" in said(events, "warning")


@pytest.mark.parametrize("strategy", ["merge", "rebase", "squash"])
def test_its_fix_can_be_backported(team, repo, landed, strategy):
    git(repo, "branch", "release", f"{landed}^")
    team.revert("ana")
    deliver(team, "ana", {"guard": "x"})
    team.land("ana", strategy=strategy)
    assert team.land("ana", into="release", strategy=strategy).paths == ("app", "guard")


def test_work_with_no_task_does_not_come_back_with_one(team, repo, ana):
    commit(ana.worktree, {"bad": "x"})
    team.land("ana")
    team.revert("ana")
    deliver(team, "ana", {"manual": "x"}, "Write docs")
    with raises(1, "still_reverted"):
        team.land("ana")


def test_a_persons_edit_of_the_file_is_not_a_workers_fix(team, repo, tmp_path):
    need("tmux")
    scripted_worker.install(repo, tmp_path)
    commit(repo, app())
    team.add("ana")
    task = team.assign("ana", "Add a feature\n*: lie").id
    deliver(team, "ana", app(l2="bad"))
    team.land("ana")
    team.assign("ana", "Something else")
    team.revert(task)
    commit(repo, app(l29="mine"))
    assert not team.run(attempts=1).ok and "just as it was" in team.task(task).reason


def test_a_teammate_does_not_carry_it(team, repo, landed):
    team.revert("ana")
    commit(team.add("bob", base="ana").worktree, {"bobs": "x"})
    team.retire("ana", force=True)
    with raises(1, "still_reverted"):
        team.land("bob")


def test_an_agent_that_built_on_squashed_work_does_not_bring_it_back(team, repo, ana):
    commit(ana.worktree, {"a": "draft"})
    commit(team.add("bob", base="ana").worktree, {"bobs": "x"})
    commit(ana.worktree, {"a": "final"})
    team.land("ana", squash=True, retire=True)
    team.revert("ana")
    with raises(1, "still_reverted", "commits of ana's"):
        team.land("bob")


@pytest.mark.parametrize("strategy", ["merge", "rebase", "squash"])
def test_once_it_is_fixed_the_same_change_is_new_work(team, repo, landed, strategy):
    team.revert("ana")
    deliver(team, "ana", {"fix": "x"})
    team.land("ana", strategy=strategy)
    for files in (app(), app(l2="bad")):
        deliver(team, "ana", files, f"Change it to {files['app'][7:10]}")
        assert team.land("ana", strategy=strategy).paths == ("app",)


def test_a_backport_leaves_it_behind(team, repo, landed):
    git(repo, "branch", "release", f"{landed}^")
    team.revert("ana")
    commit(team.add("bob").worktree, app(l29="fix"))
    team.land("bob", into="release")
    assert f"{git(repo, 'show', 'release:app')}\n" == app(l29="fix")["app"]


def test_its_fix_cannot_erase_what_others_wrote_in_the_file(team, repo, landed):
    commit(repo, app(l2="bad", l29="a check of the password"), "Security fix")
    team.revert("ana")
    deliver(team, "ana", app(l2="good"))
    with raises(1, "undoes_work", "Security fix"):
        team.land("ana")
    deliver(team, "ana", app(l2="good", l29="a check of the password"))
    assert team.land("ana").paths == ("app",)


@pytest.mark.parametrize("base", ["commit", "branch", "tag"])
def test_an_agent_that_starts_from_it_lands_all_of_it(team, repo, landed, base):
    team.retire("ana")
    sh(repo, f"git tag v1; git branch ana {landed}")
    team.revert("ana")
    team.add("bob", base={"commit": landed[:10], "branch": "ana", "tag": "v1"}[base])
    deliver(team, "bob", {"fix": "x"}, "Fix the feature")
    assert team.land("bob").paths == (("fix",) if base == "tag" else ("app", "fix"))
