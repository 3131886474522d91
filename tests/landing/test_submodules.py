"""A clean submodule follows its pointer, and one with work of its own is left alone."""

import pytest
from helpers import commit, git, make_repo, raises, said, sh, slow_except, write


@pytest.fixture
def lib(repo, tmp_path):
    """The origin of the submodule `lib`, which has the submodule `inner`."""
    make_repo(tmp_path / "inner", files={"file": "one"})
    lib = make_repo(tmp_path / "lib", files={"file": "one"})
    sh(lib, "git submodule -q add ../inner; git commit -qm Inner")
    sh(repo, "git submodule -q add ../lib; git commit -qm Lib")
    git(repo, "submodule", "update", "--init", "--recursive")
    return lib


@pytest.fixture
def ana(team, lib):
    return team.add("ana")


def bump(checkout, lib, text):
    """Move both submodules forward, at their origins and then in a checkout."""
    commit(lib.with_name("inner"), {"file": text})
    sh(lib, "git -C inner pull -q; git add inner")
    tip = commit(lib, {"file": text})
    sh(checkout / "lib", f"git fetch -q; git checkout -q {tip}; git submodule -q update")
    git(checkout, "commit", "-qam", "Bump")


def assert_has(checkout, text):
    assert [(checkout / path).read_text() for path in ("lib/file", "lib/inner/file")] == [text] * 2
    assert git(checkout, "status", "--porcelain") == ""


def test_sync_updates_nested_submodules_without_their_origins(team, repo, lib, ana, events):
    bump(repo, lib, "two")
    sh(lib.parent, "rm -rf lib inner")
    team.sync("ana")
    assert_has(ana.worktree, "two")
    assert not said(events, "warning")


@pytest.mark.slow
@pytest.mark.parametrize("bumps_again", [False, True])
def test_sync_updates_what_a_plain_merge_left_behind(team, repo, lib, ana, bumps_again):
    bump(repo, lib, "two")
    git(ana.worktree, "merge", "main")
    if bumps_again:
        bump(repo, lib, "three")
    team.sync("ana")
    assert_has(ana.worktree, "three" if bumps_again else "two")


@pytest.mark.slow
def test_sync_follows_added_renamed_and_removed_submodules(team, repo, ana):
    for change, present, absent in (
        ("git submodule -q add ../inner more", "more/file", "other"),
        ("git mv more other", "other/file", "more"),
        ("git rm -q lib", "other/file", "lib"),
    ):
        sh(repo, f"{change}; git commit -qm Change")
        team.sync("ana")
        assert (ana.worktree / present).exists() and not (ana.worktree / absent).exists()
        assert git(ana.worktree, "status", "--porcelain") == ""


@pytest.mark.slow
def test_a_submodule_that_becomes_a_folder_keeps_its_files(team, repo, ana):
    sh(repo, "git rm -q lib; mkdir lib; echo x > lib/own; git add lib; git commit -qm Vendor")
    team.sync("ana")
    assert (ana.worktree / "lib/own").exists()


OWN_WORK = {
    "an edit": "echo mine > lib/file",
    "a nested edit": "echo mine > lib/inner/file",
    "a commit": "cd lib; echo mine > file; git commit -qam Mine",
    "another version": "git -C lib checkout -q HEAD~; rm -rf lib/inner",
}


@pytest.mark.parametrize("case", slow_except(OWN_WORK))
def test_sync_never_overwrites_work_in_a_submodule(team, repo, lib, ana, case):
    sh(ana.worktree, OWN_WORK[case])
    look = "git submodule status --recursive; git diff --submodule=diff"
    before = sh(ana.worktree, look).stdout
    commit(repo, {"other": "x"})
    team.sync("ana")
    bump(repo, lib, "two")
    with raises(3, "overlap", "lib"):
        team.sync("ana")
    assert sh(ana.worktree, look).stdout == before


@pytest.mark.slow
def test_sync_keeps_an_earlier_version_that_the_agent_chose(team, repo, lib, ana):
    earlier = git(repo, "rev-parse", "HEAD:lib")
    bump(repo, lib, "two")
    team.sync("ana")
    sh(ana.worktree / "lib", f"git checkout -q {earlier}; git submodule -q update")
    team.sync("ana")
    assert git(ana.worktree / "lib", "rev-parse", "HEAD") == earlier


@pytest.mark.slow
def test_a_submodule_that_fails_to_move_stays_whole(team, repo, lib, ana, events):
    git(repo, "config", "--global", "filter.down.clean", "cat")
    commit(lib, {".gitattributes": "z filter=down", "z": "x"})
    bump(repo, lib, "two")
    sh(repo, "git config --global filter.down.required true")
    team.sync("ana")
    assert "was not updated" in said(events, "warning")
    assert git(ana.worktree / "lib", "status", "--porcelain") == ""
    git(repo, "config", "--global", "filter.down.smudge", "cat")
    team.sync("ana")
    assert_has(ana.worktree, "two")


def test_a_land_updates_the_persons_submodules(team, repo, lib, ana):
    bump(ana.worktree, lib, "two")
    write(repo, {"README.md": "mine"})
    team.land("ana")
    assert git(repo, "status", "--porcelain") == "M README.md"
    assert (repo / "lib/inner/file").read_text() == "two"


@pytest.mark.slow
def test_a_land_leaves_the_persons_empty_submodule_empty(team, repo, lib, ana):
    bump(ana.worktree, lib, "two")
    git(repo, "submodule", "deinit", "lib")
    team.land("ana")
    assert not any((repo / "lib").iterdir())
