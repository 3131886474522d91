"""A clean submodule follows its pointer, and one with work of its own is left alone."""

import pytest
from helpers import commit, git, make_repo, raises, said, script, sh, slow_except, write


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


COMMANDS = {
    "a filter": "git -C lib config filter.own.smudge '{0}; cat'",
    "a nested filter": "git -C lib/inner config filter.own.smudge '{0}; cat'",
    "emptied": "git -C lib config filter.own.smudge '{0}; cat'; git submodule deinit lib",
    "a transport": "git -C lib config remote.origin.uploadpack '{0}; git-upload-pack'",
}


@pytest.fixture
def confined(team, ana, monkeypatch):
    monkeypatch.setattr("agenthome.sessions.confinement.sandbox.holds_code_of", lambda agent: True)
    return ana


@pytest.mark.parametrize("case", slow_except(COMMANDS, "a filter"))
def test_sync_runs_no_command_of_a_confined_agent(team, repo, lib, confined, events, case):
    ran = repo.with_name("ran")
    for origin in (lib, lib.with_name("inner")):
        commit(origin, {".gitattributes": "file filter=own"})
    sh(confined.worktree, COMMANDS[case].format(f"touch {ran}"))
    bump(repo, lib, "two")
    sh(repo, "git submodule deinit lib; rm -rf .git/modules")  # So it comes from the origin.
    team.sync("ana")
    assert not ran.exists() and "outside the sandbox" in said(events, "warning")


def test_a_confined_agents_submodule_moves_without_its_hooks(team, repo, lib, confined):
    ran, hooks = repo.with_name("ran"), confined.home / "scratch"
    for event in ("post-checkout", "reference-transaction", "post-index-change"):
        script(hooks / event, f"touch {ran}")
    git(confined.worktree / "lib", "config", "core.hooksPath", hooks)
    bump(repo, lib, "two")
    team.sync("ana")
    assert not ran.exists()
    assert_has(confined.worktree, "two")


@pytest.mark.slow
def test_a_nested_commit_that_only_the_agent_has_is_refused(team, lib, ana):
    commit(ana.worktree / "lib/inner", {"file": "mine"})
    sh(ana.worktree / "lib", "git commit -qam Inner; git push -q origin HEAD:refs/heads/ana")
    git(ana.worktree, "commit", "-qam", "Lib")
    with raises(1, "incomplete_work", "git -C ./lib/inner push"):
        team.land("ana")
    git(ana.worktree / "lib/inner", "push", "-q", "origin", "HEAD:refs/heads/ana")
    assert team.land("ana").paths == ("lib",)


@pytest.mark.slow
def test_a_pointer_may_not_lose_its_url(team, ana):
    sh(ana.worktree, "git rm -q .gitmodules; git commit -qm Tidy")
    with raises(1, "incomplete_work", "lib is still a submodule"):
        team.land("ana")
    sh(ana.worktree, "git rm -q --cached lib; rm -rf lib; git commit -qm Tidy")
    assert team.land("ana").paths == (".gitmodules", "lib")
