import os
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest
from helpers import (
    assert_only,
    cli,
    cli_json,
    cli_process,
    commit,
    configure,
    eventually,
    git,
    process,
    raises,
    sh,
    slow_filter,
    snapshot,
    tree,
    write,
)
from victim import killed_at

from agenthome import Team

pytestmark = pytest.mark.git_facing


def main_now(repo):
    return git(repo, "status", "--porcelain=v2", "--branch"), tree(repo, skip=(".git", "agents"))


def test_conflicts_are_real_ones_and_touch_nothing(team, repo):
    ana, bob, cy, dee = team.add_many(["ana", "bob", "cy", "dee"])
    assert cli(repo, "conflicts").stdout == "No conflicts.\n"
    commit(ana.worktree, {"src/app.py": "ana\ntwo\nthree\n", "thing": "a file"})
    write(bob.worktree, {"src/app.py": "bob-uncommitted\ntwo\nthree\n"})
    commit(cy.worktree, {"src/app.py": "one\ntwo\ncy\n"})
    write(dee.worktree, {"thing/inside": "a folder"})
    (dee.worktree / "README.md").unlink()
    commit(repo, {"README.md": "main"})
    before = [snapshot(agent) for agent in (ana, bob, cy, dee)], tree(repo / ".git/objects")
    found = cli_json(repo, "conflicts", status=1)["conflicts"]
    assert [(c["between"], [path.split("~")[0] for path in c["paths"]]) for c in found] == [
        (["ana", "bob"], ["src/app.py"]),
        (["ana", "dee"], ["thing"]),
        (["dee", "main"], ["README.md"]),
    ]
    assert (
        [snapshot(agent) for agent in (ana, bob, cy, dee)],
        tree(repo / ".git/objects"),
    ) == before


def test_only_pairs_that_share_a_path_are_merged(team, tmp_path, monkeypatch):
    for number, agent in enumerate(team.add_many(["a", "b", "c", "d"])):
        commit(agent.worktree, {f"src/file{min(number, 2)}": "same"})
    monkeypatch.setenv("GIT_TRACE", str(tmp_path / "trace"))
    assert team.conflicts() == []
    assert (tmp_path / "trace").read_text().count("built-in: git merge-tree") == 1


def test_a_renamed_folder_conflicts_with_a_file_added_to_it(team):
    ana, bob = team.add_many(["ana", "bob"])
    sh(ana.worktree, "git mv docs manual; git commit -m moved")
    write(bob.worktree, {"docs/new.md": "x"})
    assert [conflict.between for conflict in team.conflicts()] == [("ana", "bob")]


def test_sync(team, repo, ana):
    main = commit(repo, {"one": "1"})
    assert team.sync("ana").after == main
    commit(ana.worktree, {"README.md": "ana"})
    commit(repo, {"two": "2"})
    write(ana.worktree, {"src/app.py": "uncommitted"})
    assert team.sync("ana").paths == ("two",) and team.sync("ana").paths == ()
    assert git(ana.worktree, "status", "--porcelain") == "M src/app.py"
    commit(repo, {"src/app.py": "main"})
    before = snapshot(ana)
    with raises(3, "overlap", "src/app.py"):
        team.sync("ana")
    commit(repo, {"README.md": "main"})
    assert cli_json(repo, "sync", "ana", status=1)["paths"] == ["README.md"]
    assert snapshot(ana) == before


@pytest.mark.parametrize("squash", [False, True])
def test_an_agent_lands_lives_on_and_lands_again(team, repo, ana, tmp_path, squash):
    git(tmp_path, "clone", "--bare", repo, "origin.git")
    git(repo, "remote", "add", "origin", tmp_path / "origin.git")
    for round_ in ("first", "second"):
        team.assign("ana", round_, outputs=["worktree/src/app.py"])
        commit(ana.worktree, {"src/app.py": "draft"}, "draft")
        commit(ana.worktree, {"src/app.py": round_}, round_)
        Team.open(ana.home).done()
        main = commit(repo, {"other": round_})
        assert team.land("ana", dry_run=True).paths == ("src/app.py",)
        assert team.land("ana", squash=squash).before == main
        assert (repo / "src/app.py").read_text() == round_
        assert git(repo, "rev-list", "--count", f"{main}..main") == ("1" if squash else "3")
        assert [(agent.task, agent.ahead) for agent in team.agents()] == [("landed", 0)]
        assert team.land("ana", squash=squash).paths == ()
    assert git(tmp_path / "origin.git", "rev-parse", "main") == ana.base
    team.retire_all(merged=True)
    assert_only(repo)


def test_branches_that_pass_alone_and_fail_together(team, repo):
    commit(repo, {".worktreeinclude": ".env"})
    write(repo, {".env": "x"})
    check = "test -e .env && test -e build/dep && ! { test -e ana && test -e bob; }"
    configure(repo, f"[hooks]\nsetup = 'mkdir build; touch build/dep'\n[land]\ncheck = '{check}'")
    for agent in team.add_many(["ana", "bob"]):
        commit(agent.worktree, {agent.name: "x"})
        sh(agent.worktree, check)
    cli(repo, "land", "ana")
    before = main_now(repo)
    assert cli_json(repo, "land", "bob", status=1)["error"]["code"] == "check_failed"
    assert main_now(repo) == before
    assert_only(repo, "ana", "bob")


@pytest.mark.parametrize(
    ("in_main", "in_worktree", "status", "code"),
    [
        ("echo m > src/app.py; git commit -am m", "", 1, "conflict"),
        (
            """echo '{"forbidden": ["new"]}' > agent-lease.json; git add .
            git commit -m lease""",
            "",
            1,
            "lease_broken",
        ),
        ("agenthome task assign ana --goal x", "", 1, "task_failed"),
        ("", "echo x > loose", 3, "uncommitted"),
        ("", "git switch -c side", 3, "off_branch"),
        ("echo m > src/app.py", "", 3, "overlap"),
        ("echo m > new", "", 3, "overlap"),
        ("echo new >> .git/info/exclude; echo m > new", "", 3, "overlap"),
        ("GIT_SEQUENCE_EDITOR='echo break >' git rebase -i HEAD", "", 3, "paused_operation"),
        ("printf '[land]\\ncheck = \"true\"' > agenthome.toml", "", 3, "untrusted"),
    ],
)
def test_what_stops_a_land_leaves_main_as_it_was(
    team, repo, ana, in_main, in_worktree, status, code
):
    commit(ana.worktree, {"src/app.py": "ana", "new": "ana"})
    sh(repo, in_main)
    sh(ana.worktree, in_worktree)
    before = main_now(repo)
    for dry_run in (True, False):
        with raises(status, code):
            team.land("ana", dry_run=dry_run)
    assert main_now(repo) == before


def test_mains_uncommitted_edits_are_kept(team, repo, ana):
    commit(ana.worktree, {"src/app.py": "ana"})
    commit(repo, {"other": "x"})
    sh(
        repo,
        "git config merge.ff false; echo a > README.md; echo > src/lib.py; git add src; echo > c",
    )
    team.land("ana")
    assert git(repo, "status", "--porcelain").split("\n") == [
        "M README.md",
        "M  src/lib.py",
        "?? c",
    ]
    assert (repo / "src/app.py").read_text() == "ana"


@pytest.mark.parametrize("holder", ["nowhere", "linked"])
def test_main_advances_wherever_it_is_checked_out(team, repo, ana, tmp_path, holder):
    git(repo, "switch", "-c", "feature")
    if holder == "linked":
        git(repo, "worktree", "add", tmp_path / "linked", "main")
    tip = commit(ana.worktree, {"new": "x"})
    team.land("ana")
    assert git(repo, "rev-parse", "main") == tip and not (repo / "new").exists()
    assert (tmp_path / "linked/new").exists() == (holder == "linked")


def test_if_main_moves_the_merge_is_checked_again(team, repo, ana, tmp_path):
    move = 'cd "$AGENTHOME_MAIN"; touch moved; git add moved; git commit -m moved'
    configure(repo, f"[land]\ncheck = 'echo >> {tmp_path}/runs; test -e moved || {{ {move}; }}'")
    commit(ana.worktree, {"new": "x"})
    team.land("ana")
    assert (tmp_path / "runs").read_text() == "\n\n"
    assert (repo / "moved").exists() and (repo / "new").exists()


def test_only_a_person_or_a_tracks_main_agent_lands(team, repo, ana):
    cora = team.add("cora", "coordinator")
    tip = commit(ana.worktree, {"new": "x"})
    cli(ana.worktree, "land", "ana", status=3)
    cli(ana.home, "-C", repo, "land", "ana", status=3)
    cli(repo, "land", "ana", status=3, env={**os.environ, "AGENTHOME_HOME": str(ana.home)})
    cli(cora.worktree, "land", "ana")
    assert git(repo, "rev-parse", "main") == tip


def test_six_parallel_lands_all_arrive(team, repo):
    configure(repo, "[land]\ncheck = 'test -e README.md'")
    names = [f"a{number}" for number in range(6)]
    for agent in team.add_many(names):
        commit(agent.worktree, {agent.name: "x"})
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda name: cli_process(repo, "land", name), names))
    assert all((repo / name).exists() for name in names)
    assert_only(repo, *names)


@pytest.mark.parametrize("flags", [[], ["squash"]])
@pytest.mark.slow
def test_a_kill_at_each_step_leaves_main_whole(team, repo, ana, flags):
    configure(repo, "[hooks]\nsetup = 'true'\n[land]\ncheck = 'true'")
    for boundary in count(1):
        commit(ana.worktree, {"a": str(boundary), "b": str(boundary)})
        main = commit(repo, {"other": str(boundary)})
        killed = killed_at(repo, boundary, "land", "ana", *flags)
        assert git(repo, "status", "--porcelain") == ""
        assert git(repo, "rev-parse", "main") == main or (repo / "b").read_text() == str(boundary)
        team.land("ana", squash=bool(flags))
        assert (repo / "a").read_text() == str(boundary)
        assert_only(repo, "ana")
        if not killed:
            break
    assert boundary > 7


def test_a_kill_while_git_writes_mains_files(team, repo, ana, tmp_path):
    tip = commit(ana.worktree, {".gitattributes": "z filter=slow", "a": "x", "z": "x"})
    waiting, gate = slow_filter(repo, tmp_path)
    argv = (sys.executable, "-m", "agenthome", "land", "ana")
    with process(*argv, cwd=repo, start_new_session=True) as child:
        eventually(waiting.exists)
        os.killpg(child.pid, 9)
    gate.touch()
    assert team.land("ana").before == tip
    assert_only(repo, "ana")


def test_mains_check_is_not_missed_when_the_checkout_is_elsewhere(team, repo, ana):
    configure(repo, "[land]\ncheck = 'false'")
    git(repo, "switch", "--detach", "HEAD~1")
    commit(ana.worktree, {"new": "x"})
    with raises(3, "gate_missing"):
        team.land("ana")


@pytest.mark.parametrize("name", ["agenthome.toml", "agent-lease.json"])
def test_a_broken_file_of_ours_does_not_land(team, ana, name):
    commit(ana.worktree, {name: "[[["})
    with raises(1, "check_failed", name):
        team.land("ana")


@pytest.mark.parametrize("code", ["conflict", "check_failed"])
def test_a_task_that_cannot_land_goes_back_to_its_agent(team, repo, ana, code):
    configure(repo, "[land]\ncheck = '! grep broken src/app.py'")
    team.assign("ana", "x", outputs=["worktree/src/app.py"])
    commit(ana.worktree, {"src/app.py": "broken"})
    commit(repo, {"src/app.py" if code == "conflict" else "other": "main"})
    Team.open(ana.home).done()
    assert team.verify("ana").ok
    with raises(1, code):
        team.land("ana")
    assert team.agents()[0].task == "failed" and team.wait("ana", timeout=0).pending == ("ana",)
    sh(ana.worktree, "git merge -X ours main; echo mended > src/app.py; git commit -qam mend")
    Team.open(ana.home).done()
    assert team.wait("ana", timeout=0).ok and team.land("ana").paths == ("src/app.py",)


def test_work_that_was_squashed_onto_main_elsewhere_lands_as_nothing(team, repo, ana):
    commit(ana.worktree, {"new": "x"})
    sh(repo, "git merge --squash ana; git commit -qm squashed")
    main = git(repo, "rev-parse", "main")
    assert team.land("ana", dry_run=True).after == team.land("ana").after == main
    assert git(repo, "rev-parse", "main", "ana").split() == [main, main]
    assert [agent.name for agent in team.retire_all(merged=True)] == ["ana"]
