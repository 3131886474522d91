"""Work that main has squashed or rebased, and whose lines it has changed since."""

import pytest
from helpers import commit, deliver, git, raises, slow_except

pytestmark = pytest.mark.git_facing

LINES = "".join(f"line {number}\n" for number in range(20))


def squash(repo, branch="ana"):
    git(repo, "merge", "-q", "--squash", branch)
    git(repo, "commit", "-qm", "Squashed")


def rebase(repo):
    git(repo, "cherry-pick", "main..ana")


@pytest.fixture(params=slow_except(["squash", "rebase"], "squash"))
def copied(request, repo, team):
    """Main has a copy of ana's two commits, beside a line that it changed first."""
    commit(repo, {"f": LINES})
    ana = team.add("ana")
    commit(ana.worktree, {"f": LINES.replace("line 5", "draft")})
    commit(ana.worktree, {"f": LINES.replace("line 5", "ana"), "gone": "x"})
    commit(repo, {"f": LINES.replace("line 7", "near")})
    {"squash": squash, "rebase": rebase}[request.param](repo)
    git(repo, "rm", "-q", "gone")
    commit(repo, {"f": LINES.replace("line 5", "later")})
    return ana


@pytest.mark.parametrize("has_gone_on", [False, True])
@pytest.mark.parametrize("command", ["sync", "land"])
def test_it_neither_conflicts_nor_comes_back(copied, team, repo, command, has_gone_on):
    if has_gone_on:
        commit(copied.worktree, {"new": "x"})
    bob = team.add("bob")
    commit(bob.worktree, {"f": LINES.replace("line 5", "bob")})
    assert team.conflicts() == []
    assert team.diff("ana").paths == (("new",) if has_gone_on else ())
    getattr(team, command)("ana")
    merged = repo if command == "land" else copied.worktree
    assert "later" in (merged / "f").read_text() and not (merged / "gone").exists()
    assert (merged / "new").exists() == has_gone_on


@pytest.mark.parametrize("has_gone_on", [False, True])
def test_it_is_not_unlanded_work(copied, team, has_gone_on):
    if has_gone_on:
        commit(copied.worktree, {"docs/early.md": "x"})
    deliver(team, "ana", {"docs/new.md": "x"}, "Next", allow=["docs/"])
    assert team.land("ana").paths == ("docs/early.md",) * has_gone_on + ("docs/new.md",)


def test_a_new_change_to_those_lines_still_conflicts(copied, team):
    commit(copied.worktree, {"f": LINES.replace("line 5", "again")})
    assert [conflict.paths for conflict in team.conflicts()] == [("f",)]
    with raises(1, "conflict"):
        team.land("ana")


def test_two_squashes_in_a_row(team, repo, ana):
    for versions in (("1", "2"), ("3", "4")):
        for text in versions:
            commit(ana.worktree, {"f": text})
        commit(repo, {"f": text}, "Squashed")
    commit(repo, {"f": "later"})
    commit(ana.worktree, {"new": "x"})
    assert team.land("ana").paths == ("new",)


def test_a_change_that_differs_only_in_white_space_is_not_taken_for_merged(team, repo, ana):
    commit(ana.worktree, {"f.py": "if x:\n    y()\n"})
    commit(repo, {"f.py": "if x:\ny()\n"})
    with raises(1, "conflict"):
        team.land("ana")


def test_a_forecast_adds_no_object_to_the_repo(copied, team, repo):
    commit(copied.worktree, {"new": "x"})
    before = git(repo, "count-objects")
    assert team.conflicts() == [] and git(repo, "count-objects") == before


def test_a_commit_that_undoes_part_of_a_squash_is_still_to_land(team, repo, ana):
    commit(ana.worktree, {"feature": "x", "debug": "x"})
    squash(repo)
    git(ana.worktree, "rm", "-q", "debug")
    git(ana.worktree, "commit", "-qm", "Tidy")
    assert team.retire_all(merged=True) == [] and team.land("ana").paths == ("debug",)


def test_a_change_that_main_made_and_undid_earlier_is_new_work(team, repo, ana, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z")
        commit(repo, {"src/lib.py": "on\n"})
        commit(repo, {"src/lib.py": "lib\n"})
    commit(ana.worktree, {"src/lib.py": "on\n"})
    assert team.land("ana").paths == ("src/lib.py",)
