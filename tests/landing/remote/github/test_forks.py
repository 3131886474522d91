"""Pull requests from a fork on GitHub, and the choice of the remote to push to."""

import pytest
from helpers import brief, commit, deliver, git, raises

pytestmark = pytest.mark.slow


def add_fork(hub, repo, remote, name):
    git(hub.root, "clone", "-q", "--bare", hub.bare, f"{name}.git")
    git(repo, "remote", "add", remote, f"{hub.url}/{name}.git")
    return hub.root / f"{name}.git"


@pytest.mark.parametrize("name", ["dev/shop", "dev/renamed", "acme/shop-fork"])
def test_the_branch_goes_to_the_fork_and_the_pull_request_to_mains_repo(
    hub, team, repo, ana, delivered, pulled, name, tmp_path, monkeypatch
):
    fork, open_pull = add_fork(hub, repo, "mine", name), hub.open_pull
    git(repo, "config", "remote.pushDefault", "mine")
    git(repo, "config", "remote.origin.pushurl", "no_push")
    git(repo, "config", "branch.main.pushRemote", "no_push")
    git(hub.bare, "branch", "cart", "main")
    for other in ("cart", "kim:cart"):
        hub.open_pull(other, "main")
    if name == "dev/renamed":  # GitHub finds a user's one fork by itself.
        monkeypatch.setattr(hub, "open_pull", lambda **body: open_pull(head_repo=name, **body))
    result = team.submit("ana", branch="cart")
    assert (result.remote, result.pull_request.number) == ("mine", 3)
    assert git(fork, "rev-parse", "cart") == delivered != git(hub.bare, "rev-parse", "cart")

    git(tmp_path, "clone", "-qb", "cart", fork, "maintainer")
    commit(tmp_path / "maintainer", {"b": "b"})
    git(tmp_path / "maintainer", "push", "-q")
    hub.job("tests", "failure")
    assert pulled().outcome == "sent_back" and "git merge mine/cart" in brief(ana)
    git(ana.worktree, "merge", "-q", "mine/cart")
    fix = deliver(team, "ana", {"a": "fixed"})
    git(repo, "config", "--unset", "remote.pushDefault")  # The pull request stays where it is.
    assert team.submit("ana").pull_request.number == 3 and git(fork, "rev-parse", "cart") == fix


def test_a_branchs_push_remote_comes_before_the_default(hub, team, repo, delivered):
    for remote in ("default", "mains", "anas"):
        add_fork(hub, repo, remote, f"{remote}/shop")
    for key, remote in (
        ("remote.pushDefault", "default"),
        ("branch.main.pushRemote", "mains"),
        ("branch.ana.pushRemote", "anas"),
    ):
        git(repo, "config", key, remote)
        assert team.submit("ana", dry_run=True).remote == remote
    assert team.access("ana", open_pr=True).ok
    assert hub.pulls[0]["head"]["repo"]["full_name"] == "anas/shop"


def test_a_push_remote_that_is_not_on_the_forge_is_refused(hub, team, repo, delivered, tmp_path):
    git(tmp_path, "init", "-q", "--bare", "backup.git")
    git(repo, "remote", "add", "backup", tmp_path / "backup.git")
    git(repo, "config", "remote.pushDefault", "backup")
    with raises(2, "unknown_remote", "branch.main.pushRemote"):
        team.submit("ana")
    assert git(tmp_path / "backup.git", "branch") == ""
