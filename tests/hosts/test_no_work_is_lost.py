"""An agent can leave its host in any state, and a command can fail at any point."""

import json
import os
import shutil

import pytest
from helpers import as_agent, commit, git, listed, path_without, raises, run, said, script, write

from agenthome import Team

pytestmark = [pytest.mark.slow, pytest.mark.hosts]

HOSTS_REPO = '"$(git rev-parse --git-common-dir)/.."'


def out(team, script, name="ana"):
    return as_agent(team, name, script).stdout


@pytest.fixture
def engine(use):
    return use(there="podman")[0]


@pytest.fixture
def box(use):
    return use(there="ssh")[0]


@pytest.fixture
def fail(engine, tmp_path, monkeypatch):
    """`fail(pattern)` makes each podman whose arguments match it fail."""
    pattern = tmp_path / "pattern"
    pattern.write_text("nothing matches this")
    check = f'if echo "$*" | grep -qf {pattern}; then echo it failed >&2; exit 125; fi'
    script(tmp_path / "failing/podman", f'{check}\nexec {engine.program} "$@"')
    monkeypatch.setenv("PATH", f"{tmp_path / 'failing'}{os.pathsep}{os.environ['PATH']}")
    return pattern.write_text


@pytest.mark.parametrize("kind", ["ssh", "podman"])
def test_a_worktree_that_was_replaced_is_saved(team, host):
    team.add("ana", host="there")
    out(team, "echo precious > work.txt; rm .git; /usr/bin/git init -q")
    team.retire("ana", force=True)
    assert host.made() == []
    (saved,) = team.restore("ana", host="local").home.glob("worktree-replaced-*/work.txt")
    assert saved.read_text() == "precious\n"


def test_a_container_stays_while_it_has_what_cannot_be_saved(team, engine):
    team.add("ana", host="there")
    out(team, "/usr/bin/git worktree add -q --detach /tmp/second")
    with raises(3, "other_worktree", "/tmp/second"):
        team.retire("ana", force=True)
    out(team, "/usr/bin/git worktree remove /tmp/second; rm .git ../.agenthome/identity.json")
    with raises(3, "home_damaged", "podman cp"):
        team.retire("ana", force=True)
    assert engine.made()


def test_a_container_that_was_written_off_survives_a_restore(team, engine, fail):
    team.add("ana", host="there")
    team.down()
    fail("^start")
    with raises(4, "host_failed", "does not show that ana's files are gone"):
        team.write_off("there")
    fail("^ps\n^exec")
    team.write_off("there")
    fail("^start")
    with raises(3, "agent_exists", "left over"):
        team.restore("ana")
    assert engine.made()


def test_a_write_off_keeps_the_part_of_an_archive_that_arrived(team, engine, fail):
    team.add("ana", host="there")
    out(team, "git commit -q --allow-empty -m work; echo precious > work.txt")
    fail("home.tar")
    with raises(4, "host_unreachable"):
        team.retire("ana", force=True)
    engine.clear()
    team.write_off("there")
    assert (team.restore("ana", host="local").worktree / "work.txt").read_text() == "precious\n"


def test_a_missing_client_is_no_reason_for_a_write_off(team, box, tmp_path):
    team.add("ana", host="there")
    with pytest.MonkeyPatch.context() as patch, raises(2, "program_missing", "ssh"):
        patch.setenv("PATH", path_without(tmp_path, "ssh"))
        team.write_off("there")


def test_what_a_written_off_agent_left_on_a_host_survives(team, repo, box):
    team.add("ana", host="there")
    out(team, "git commit -q --allow-empty -m unfetched; echo precious > work.txt")
    box.cut()
    team.write_off("there")
    box.heal()
    (leftover,) = team.doctor().problems
    run(repo, "sh", "-c", leftover.remedy.partition("run: ")[2])
    (archive,) = box.made()
    with raises(3, "agent_exists", "left over"):
        team.restore("ana")
    assert box.made() == [archive]
    shutil.rmtree(archive)
    with raises(3, "branch_exists", "git branch -m"):
        team.restore("ana")
    assert list(box.folder.glob("home/**/repo/.git/refs/heads/ana"))


def test_only_the_included_files_are_deleted_from_a_hosts_repo(team, repo, box):
    commit(repo, {".worktreeinclude": ".env\n"})
    write(repo, {".env": "included"})
    team.add("ana", host="there")
    out(team, f"echo precious > {HOSTS_REPO}/work.txt")
    team.add_many(["bob", "cy"], host="there")
    team.retire_all()
    assert box.made() == [] and list(box.folder.glob("home/**/repo/work.txt"))


def test_pruning_a_commit_does_not_lock_an_agent_out(team, box):
    team.add("ana", host="there")
    out(team, "git commit -q --allow-empty -m first")
    prune = "/usr/bin/git reflog expire --expire=now --all; /usr/bin/git gc -q --prune=now"
    old = out(team, f"git rev-parse HEAD; git commit -q --allow-empty --amend -m second; {prune}")
    out(team, f"! git cat-file -e {old}")
    assert listed(team, "ana").problem is None


def test_a_restore_here_brings_only_the_agents_own_refs(team, repo, box, events):
    team.add_many(["ana", "bob"], host="there")
    work = """
        git switch -qc $AGENTHOME_NAME-side; git commit -q --allow-empty -m side; git switch -q -
        echo stashed >> README.md; git stash -qm $AGENTHOME_NAME
    """
    out(team, work, "bob")
    out(team, f"{work}/usr/bin/git tag main ana-side")
    team.retire("ana")
    team.restore("ana", host="local")
    assert git(repo, "branch", "--list", "*-side", "--format=%(refname:short)") == "ana-side"
    assert (git(repo, "stash", "list", "--format=%an"), git(repo, "tag")) == ("ana", "")
    assert "refs/heads/ana-side" in said(events, "note")


def test_a_hosts_record_cannot_name_files_outside_the_home(repo, box):
    team = Team.open(repo)
    team.add("ana", host="there")
    (file,) = box.folder.glob("home/**/agenthome/agents/ana.json")
    record = json.loads(file.read_text())
    record["managed"]["../../../README.md"] = "changed"
    file.write_text(json.dumps(record))
    team.retire("ana", force=True)
    team.restore("ana", host="local")
    assert git(repo, "status", "--porcelain") == ""
