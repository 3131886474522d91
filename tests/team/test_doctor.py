import json
import shutil
from functools import partial

import pytest
from helpers import (
    assert_only,
    cli,
    cli_json,
    commit,
    git,
    make_repo,
    raises,
    said,
    sh,
    snapshot,
    tree,
    write,
)
from victim import killed_at

from agenthome import Team

RECORD = "../../project/.git/agenthome/agents/cora.json"

# Run in cora's home.
MINOR = {
    "fence_missing": "rm -r .git",
    "link_missing": "rm work-main",
    "identity_missing": "rm -r .agenthome",
    "unlocked": "git -C worktree worktree unlock .",
    "guard_missing": "rm ../../project/.git/agenthome/guard/hooks/pre-push",
    "python_missing": "echo /gone > ../../project/.git/agenthome/python",
}
FIXABLE = {"minor": MINOR, "record": {"damaged_record": f"echo '{{' > {RECORD}"}}
LASTING = {
    "home_moved": "mv ../cora ../dora",
    "home_copied": "cp -a ../cora ../copy",
    "home_not_ours": "cd ..; rm -rf cora; mkdir cora; echo mine > cora/precious",
    "worktree_not_ours": "rm worktree/.git; echo mine > worktree/precious",
    "off_branch": "git -C worktree switch -qc side",
    "hooks_path": "git -C work-main config core.hooksPath .husky/_",
    "fence_missing": "rm -r .git; git init -q",
}


@pytest.fixture
def cora(team, ana):
    return team.add("cora", "coordinator")


def codes(team):
    return [problem.code for problem in team.doctor().problems if problem.agent == "cora"]


@pytest.mark.parametrize("damage", FIXABLE.values(), ids=FIXABLE)
def test_what_doctor_fixes(team, repo, cora, damage):
    sh(cora.home, "\n".join(damage.values()))
    assert sorted(codes(team)) == sorted(damage)
    assert "doctor --fix" in cli(repo, "doctor", status=1).stdout
    assert {p["code"] for p in cli_json(repo, "doctor", "--fix")["fixed"]} >= damage.keys()
    assert_only(repo, "ana", "cora")


@pytest.mark.parametrize(
    ("lasting", "damage"),
    [
        *LASTING.items(),
        *((None, "\n".join(damage.values())) for damage in FIXABLE.values()),
        (None, "rm -rf ../cora"),
        (None, "rm -rf worktree"),
        (None, "rm -rf $(git -C worktree rev-parse --git-dir)"),
        (None, "echo junk > $(git -C worktree rev-parse --git-path index)"),
        (None, "mv worktree ../../precious; ln -s ../../precious worktree"),
        (None, "cd ..; mv cora ../precious; ln -s ../precious cora"),
        (None, "rm -rf worktree; git init -q worktree; echo mine > worktree/precious"),
    ],
)
def test_a_broken_agent_is_named_and_retired_and_nothing_foreign_is_touched(
    team, tmp_path, lasting, damage
):
    cora = team.add("cora", "coordinator")
    tip = commit(cora.worktree, {"new": "x"})
    sh(cora.home, damage)

    def foreign():
        found = [where / "precious" for where in (tmp_path, cora.home, cora.worktree)]
        found = {path.resolve() for path in found if path.exists()}
        return {path: tree(path, skip=()) if path.is_dir() else path.read_text() for path in found}

    before = foreign()
    if lasting:
        assert [problem.code for problem in team.doctor(fix=True).problems] == [lasting]
    team.retire("cora", force=True)
    assert team.agents() == []
    assert foreign() == before
    if cora.home.exists():
        cora.home.rename(tmp_path / "set-aside")
    restored = team.restore("cora")
    assert git(restored.worktree, "rev-parse", "HEAD") == tip
    assert (restored.worktree / "new").exists() and (restored.home / "AGENTS.md").exists()


def test_a_broken_agent_needs_force(team, cora, events):
    sh(cora.home, LASTING["worktree_not_ours"])
    assert [agent.state for agent in team.agents()] == ["ready", "broken"]
    with raises(3, "worktree_not_ours"):
        team.retire("cora")
    team.retire("cora", force=True)
    assert "left in place" in said(events, "warning")


@pytest.mark.parametrize("homes", ["moved-agents", "project-agents"])
def test_a_moved_repo_is_fixed(team, repo, cora, tmp_path, homes):
    team.fill_spares(1)
    write(cora.worktree, {"new": "x"})
    team.retire("ana")
    moved = Team.open(repo.rename(tmp_path / "moved"))
    cora.home.parent.rename(tmp_path / homes)
    assert codes(moved) == ["repo_moved"]
    assert moved.doctor(fix=True).ok
    assert moved.restore("ana").home == tmp_path / homes / "ana"
    assert moved.add("bob").home == tmp_path / "moved-agents/bob"
    assert moved.doctor().problems == ()
    for name in ("ana", "cora"):
        assert f"{repo}/" not in (moved.path(name, home=True) / "AGENTS.md").read_text()
    assert git(moved.path("cora"), "status", "--porcelain") == "?? new"


@pytest.mark.parametrize("how", [shutil.move, partial(shutil.copytree, symlinks=True)])
def test_homes_beside_the_repo_follow_the_folder_that_holds_both(tmp_path, how):
    old = make_repo(tmp_path / "old/project")
    commit(old, {"agenthome.toml": 'homes_dir = "../agents"'})
    cora = Team.open(old).add("cora", "coordinator")
    write(cora.worktree, {"new": "x"})
    before = snapshot(cora)
    how(tmp_path / "old", tmp_path / "new")
    moved = Team.open(tmp_path / "new/project")
    assert codes(moved) == ["repo_moved"] and moved.doctor(fix=True).ok
    assert moved.path("cora") == tmp_path / "new/agents/cora/worktree"
    assert git(moved.path("cora"), "status", "--porcelain") == "?? new"
    moved.retire("cora", force=True)
    assert not old.exists() or (snapshot(cora) == before and Team.open(old).doctor().ok)


def test_a_retired_agent_is_restored_beside_the_repo_after_both_have_moved(tmp_path):
    old = make_repo(tmp_path / "old/project")
    commit(old, {"agenthome.toml": 'homes_dir = "../agents"'})
    Team.open(old).add("ana")
    Team.open(old).retire("ana")
    (tmp_path / "old").rename(tmp_path / "new")
    assert Team.open(tmp_path / "new/project").restore("ana").home == tmp_path / "new/agents/ana"


def test_a_copy_of_the_repo_never_touches_the_originals_agents(team, repo, cora, tmp_path):
    outside = team.add("out", home=tmp_path / "out")
    before = snapshot(cora), snapshot(outside)
    shutil.copytree(repo, tmp_path / "copy", symlinks=True)
    Team.open(tmp_path / "copy").retire_all(force=True)
    assert (snapshot(cora), snapshot(outside)) == before
    assert team.doctor().ok


def test_a_newer_record_is_an_error_for_that_agent_alone(team, cora):
    record = cora.home / RECORD
    newer = json.dumps({**json.loads(record.read_text()), "format": 3})
    record.write_text(newer)
    assert [agent.state for agent in team.agents()] == ["ready", "broken"]
    with raises(2, "newer_format", "Upgrade"):
        team.retire("cora", force=True)
    assert not team.doctor(fix=True).ok and record.read_text() == newer
    assert team.add("bob").state == "ready"


def test_test_runners_are_a_note_and_not_a_failure(team, repo):
    team.add("ana", home="inside")
    commit(repo, {"pytest.ini": ""})
    found = team.doctor()
    assert found.ok and "homes_dir" in found.notes[0].remedy


def test_a_token_in_a_url_is_flagged_and_not_printed(repo):
    git(repo, "remote", "add", "origin", "https://me:s3cr3t-token@example.invalid/r.git")
    for flags in ((), ("--json",)):
        done = cli(repo, "doctor", *flags, status=1)
        assert "remote.origin.url" in done.stdout and "s3cr3t" not in done.stdout + done.stderr


@pytest.mark.parametrize("operation", ["add", "retire"])
def test_a_repo_moved_in_the_middle_of_an_operation(team, repo, tmp_path, operation):
    if operation == "retire":
        team.add("cora", "coordinator")
    assert killed_at(repo, 9 if operation == "add" else 3, operation, "cora")
    moved = Team.open(repo.rename(tmp_path / "moved"))
    assert codes(moved) == ["repo_moved"]
    if operation == "add":
        moved.doctor(fix=True)
        moved.add("cora", "coordinator")
    moved.retire("cora")
    assert_only(tmp_path / "moved")
