"""Work that main has squashed or rebased, and whose lines it has changed since."""

import pytest
from helpers import commit, deliver, git, raises

from agenthome.git import merged_work, trees

LINES = "".join(f"line {number}\n" for number in range(20))


def squash(repo, branch="ana"):
    git(repo, "merge", "-q", "--squash", branch)
    git(repo, "commit", "-qm", "Squashed")


def rebase(repo):
    git(repo, "cherry-pick", "main..ana")


@pytest.fixture
def copied(request, repo, team):
    """Main has a copy of ana's two commits, beside a line that it changed first."""
    commit(repo, {"f": LINES})
    ana = team.add("ana")
    commit(ana.worktree, {"f": LINES.replace("line 5", "draft")})
    commit(ana.worktree, {"f": LINES.replace("line 5", "ana"), "gone": "x"})
    commit(repo, {"f": LINES.replace("line 7", "near")})
    getattr(request, "param", squash)(repo)
    git(repo, "rm", "-q", "gone")
    commit(repo, {"f": LINES.replace("line 5", "later")})
    return ana


@pytest.mark.parametrize(
    ("copied", "command", "has_gone_on"),
    [
        (squash, "sync", False),
        (squash, "land", True),
        (rebase, "sync", True),
        (rebase, "land", False),
    ],
    indirect=["copied"],
)
def test_it_neither_conflicts_nor_comes_back(copied, team, repo, command, has_gone_on):
    if has_gone_on:
        commit(copied.worktree, {"new": "x"})
    bob = team.add("bob")
    commit(bob.worktree, {"f": LINES.replace("line 5", "bob")})
    objects = git(repo, "count-objects")
    assert team.conflicts() == [] and git(repo, "count-objects") == objects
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


@pytest.fixture
def side(repo, tmp_path):
    """A plain worktree on the branch `ana`."""
    git(repo, "worktree", "add", "-q", "-b", "ana", tmp_path / "side")
    return tmp_path / "side"


def is_merged(repo):
    return merged_work.is_merged(repo, *git(repo, "rev-parse", "ana", "main").split())


def still_to_land(repo):
    tip, main = git(repo, "rev-parse", "ana", "main").split()
    merged = trees.merge(repo, merged_work.main_for(repo, tip, main), tip)
    assert not merged.conflicts
    return [change.path for change in trees.changes(repo, main, merged.tree)]


def test_two_squashes_in_a_row(repo, side):
    for versions in (("1", "2"), ("3", "4")):
        for text in versions:
            commit(side, {"f": text})
        commit(repo, {"f": text}, "Squashed")
    commit(repo, {"f": "later"})
    assert is_merged(repo)
    commit(side, {"new": "x"})
    assert still_to_land(repo) == ["new"]


def test_a_change_that_differs_only_in_white_space_is_not_taken_for_merged(repo, side):
    commit(side, {"f.py": "if x:\n    y()\n"})
    commit(repo, {"f.py": "if x:\ny()\n"})
    assert not is_merged(repo)


def test_a_commit_that_undoes_part_of_a_squash_is_still_to_land(repo, side):
    commit(side, {"feature": "x", "debug": "x"})
    squash(repo)
    git(side, "rm", "-q", "debug")
    git(side, "commit", "-qm", "Tidy")
    assert not is_merged(repo) and still_to_land(repo) == ["debug"]


def test_a_change_that_main_made_and_undid_earlier_is_new_work(repo, side, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z")
        commit(repo, {"src/lib.py": "on\n"})
        commit(repo, {"src/lib.py": "lib\n"})
    commit(side, {"src/lib.py": "on\n"})
    assert still_to_land(repo) == ["src/lib.py"]
