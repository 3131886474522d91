import pytest
from helpers import (
    assert_only,
    commit,
    git,
    hooks,
    is_alive,
    need,
    raises,
    said,
)


def test_the_four_hooks_run_in_order_and_place(team, repo, tmp_path, events):
    log = tmp_path / "log"
    names = ("identity_create", "setup", "teardown", "identity_delete")
    note = f'"$PWD" $(ls "$AGENTHOME_HOME" | grep work) "$AGENTHOME_MAIN" | tee -a {log}'
    hooks(repo, **{name: f"echo {name} {note}; echo > {name}.log" for name in names})
    git(repo, "switch", "-c", "evil")
    commit(repo, {"agenthome.toml": "[hooks]\nsetup = 'exit 1'"})
    git(repo, "switch", "main")
    cora = team.add("cora", "coordinator", base="evil")
    team.retire("cora")
    assert log.read_text().splitlines() == [
        f"identity_create {cora.home} {repo}",
        f"setup {cora.worktree} work-main worktree {repo}",
        f"teardown {cora.worktree} work-main worktree {repo}",
        f"identity_delete {cora.home} {repo}",
    ]
    assert said(events, "output") == log.read_text().strip()
    team.restore("cora")
    assert (cora.worktree / "teardown.log").exists() and (
        cora.home / "identity_delete.log"
    ).exists()


def test_a_dependency_link_that_leaves_the_worktree_is_a_warning(team, repo, events):
    hooks(repo, setup='ln -s "$AGENTHOME_MAIN/node_modules" node_modules')
    team.add("ana")
    assert "node_modules is a link that leaves" in said(events, "warning")


def test_a_failed_identity_create_rolls_back(team, repo):
    hooks(repo, identity_create="echo no token; exit 7")
    with raises(4, "hook_failed", "status 7", "no token", "was not added") as caught:
        team.add("ana")
    assert_only(repo)
    with open(caught.value.details["log"]) as log:
        assert log.read() == "no token\n"


def test_a_failed_setup_names_a_missing_program_and_how_to_finish(team, repo):
    hooks(repo, setup="no-such-installer sync")
    with raises(4, "hook_failed", "is installed"):
        team.add("zed", "reviewer")
    with raises(3, "agent_exists", "team add zed@reviewer"):
        team.add("zed")


def test_a_failed_setup_is_resumed(team, repo, tmp_path):
    hooks(repo, identity_create=f"echo >> {tmp_path}/made", setup=f"test -e {tmp_path}/ok")
    for _ in range(2):
        with raises(4, "hook_failed", "incomplete"):
            team.add("ana")
    assert [agent.state for agent in team.agents()] == ["incomplete"]
    with raises(3, "unfinished"):
        team.up(["ana"])
    (tmp_path / "ok").touch()
    assert team.add("ana").steps[0] == "run setup"
    assert (tmp_path / "made").read_text() == "\n"


@pytest.mark.parametrize(("name", "force"), [("teardown", True), ("identity_delete", False)])
def test_a_failed_last_hook_keeps_the_home(team, repo, ana, tmp_path, events, name, force):
    hooks(repo, **{name: f"echo x > written; test -e {tmp_path}/ok"})
    with raises(4, "hook_failed", "--force"):
        team.retire("ana")
    assert (ana.home / ".agenthome/identity.json").exists()
    if not force:
        (tmp_path / "ok").touch()
    team.retire("ana", force=force)
    assert (f"left undone: ana's {name}" in said(events, "warning")) == force
    assert list(team.restore("ana").home.rglob("written"))


def test_a_timeout_ends_the_hook_and_its_children(team, repo, tmp_path):
    need("setsid")
    hooks(
        repo, "command_timeout = 1", setup=f"setsid sleep 60 & echo $! > {tmp_path}/pid; sleep 60"
    )
    with raises(4, "hook_failed", "timed out"):
        team.add("ana")
    assert not is_alive(int((tmp_path / "pid").read_text()))


def test_a_daemon_from_setup_blocks_nothing_and_ends_with_the_agent(team, repo, tmp_path):
    hooks(repo, setup=f"sleep 60 & echo $! > {tmp_path}/pid")
    team.add("ana")
    pid = int((tmp_path / "pid").read_text())
    assert is_alive(pid)
    team.retire("ana")
    assert not is_alive(pid)
