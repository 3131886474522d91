import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import (
    assert_only,
    cli,
    cli_process,
    commit,
    configure,
    deliver,
    git,
    raises,
    sh,
    write,
)

from agenthome import Team
from agenthome.landing import land


def test_an_agent_lands_lives_on_and_lands_again(team, repo, ana, origin):
    for round_, squash in (("first", True), ("second", False)):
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
    assert git(origin, "rev-parse", "main") == ana.base
    team.retire_all(merged=True)
    assert_only(repo)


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


@pytest.mark.parametrize("path", ["top", ":(top)odd/f", "*/f", "-x/f", "a b/é", "src/[a]pp.py"])
def test_an_edit_in_main_is_found_whatever_its_path_looks_like(team, repo, path):
    commit(repo, {path: "first"})
    commit(team.add("ana").worktree, {path: "ana's"})
    write(repo, {path: "mine"})
    with raises(3, "overlap"):
        team.land("ana")
    assert (repo / path).read_text() == "mine"


@pytest.mark.parametrize("holder", ["nowhere", "linked"])
def test_main_advances_wherever_it_is_checked_out(team, repo, ana, tmp_path, holder):
    git(repo, "switch", "-c", "feature")
    if holder == "linked":
        git(repo, "worktree", "add", tmp_path / "linked", "main")
    tip = commit(ana.worktree, {"new": "x"})
    team.land("ana")
    assert git(repo, "rev-parse", "main") == tip and not (repo / "new").exists()
    assert (tmp_path / "linked/new").exists() == (holder == "linked")


def test_only_a_person_or_a_tracks_main_agent_lands(team, repo, ana):
    cora = team.add("cora", "coordinator")
    tip = commit(ana.worktree, {"new": "x"})
    cli(ana.worktree, "land", "ana", status=3)
    cli(ana.home, "-C", repo, "land", "ana", status=3)
    cli(repo, "land", "ana", status=3, env={**os.environ, "AGENTHOME_HOME": str(ana.home)})
    cli(cora.worktree, "land", "ana")
    assert git(repo, "rev-parse", "main") == tip


@pytest.mark.slow
def test_parallel_lands_all_arrive(team, repo):
    configure(repo, "[land]\ncheck = 'test -e README.md'")
    names = [f"a{number}" for number in range(3)]
    for agent in team.add_many(names):
        commit(agent.worktree, {agent.name: "x"})
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda name: cli_process(repo, "land", name), names))
    assert all((repo / name).exists() for name in names)
    assert_only(repo, *names)


def test_a_task_that_cannot_land_goes_back_to_its_agent(team, repo, ana):
    configure(repo, "[land]\ncheck = '! grep broken src/app.py'")
    deliver(team, "ana", {"src/app.py": "broken"}, "x", outputs=["worktree/src/app.py"])
    commit(repo, {"src/app.py": "main"})
    assert team.verify("ana").ok
    fixes = {
        "conflict": "git merge main || echo main, broken > src/app.py; git commit -qam merge",
        "check_failed": "echo fixed > src/app.py; git commit -qam fix",
    }
    for code, fix in fixes.items():
        with raises(1, code, "Main is unchanged. ana has the reason in its TASK.md"):
            team.land("ana")
        assert team.agents()[0].task == "failed" and team.wait("ana", timeout=0).pending == ("ana",)
        sh(ana.worktree, fix)
        Team.open(ana.home).done()
    assert team.wait("ana", timeout=0).ok and team.land("ana").paths == ("src/app.py",)


def test_work_that_was_squashed_onto_main_elsewhere_lands_as_nothing(team, repo, ana):
    commit(ana.worktree, {"new": "x"})
    sh(repo, "git merge --squash ana; git commit -qm squashed")
    main = git(repo, "rev-parse", "main")
    assert team.land("ana", dry_run=True).after == team.land("ana").after == main
    assert git(repo, "rev-parse", "main", "ana").split() == [main, main]
    assert [agent.name for agent in team.retire_all(merged=True)] == ["ana"]


def test_if_main_moves_the_merge_is_checked_again(team, repo, ana, tmp_path):
    move = 'cd "$AGENTHOME_MAIN"; touch moved; git add moved; git commit -m moved'
    configure(repo, f"[land]\ncheck = 'echo >> {tmp_path}/runs; test -e moved || {{ {move}; }}'")
    commit(ana.worktree, {"new": "x"})
    team.land("ana")
    assert (tmp_path / "runs").read_text() == "\n\n"
    assert (repo / "moved").exists() and (repo / "new").exists()


def test_a_land_gives_up_on_a_main_that_keeps_moving(team, repo, ana, monkeypatch):
    monkeypatch.setattr(land, "MAX_TRIES", 1)
    configure(repo, "land.check = 'cd $AGENTHOME_MAIN; git commit --allow-empty -m moved'")
    commit(ana.worktree, {"new": "x"})
    with raises(3, "main_moving") as caught:
        team.land("ana")
    assert "unchanged" not in caught.value.hint and not (repo / "new").exists()
