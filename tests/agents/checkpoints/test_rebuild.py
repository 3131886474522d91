"""`doctor --fix` makes a deleted home again."""

import shutil

import pytest
from helpers import as_agent, commit, git, hooks, make_repo, sh, write
from worktree_states import state_of

from agenthome.saving.checkpoints import observe

WORK = "echo a > README.md; git add -u; echo b >> README.md; rm src/lib.py; echo new > new"
SAVE = "git clean -f nothing"


@pytest.mark.parametrize("deleted", ["home", "worktree"])
def test_it_comes_back_as_its_last_checkpoint_has_it(repo, team, events, deleted):
    hooks(repo, setup="echo made > setup.log")
    write(repo, {".worktreeinclude": ".env", ".env": "copied"})
    ana = team.add("ana")
    team.assign("ana", "Write the thing")
    as_agent(team, "ana", f"{WORK}; {SAVE}")
    before = state_of(ana.worktree)
    shutil.rmtree(getattr(ana, deleted))
    (problem,) = team.doctor().problems
    assert problem.code == f"{deleted}_missing"
    assert problem.fixable and "checkpoint" in problem.remedy
    assert team.doctor(fix=True).problems == ()
    assert state_of(ana.worktree) == before
    said = "\n".join(event.message for event in events)
    assert "s ago" in said and "such as .env, were not in that checkpoint" in said
    assert "Write the thing" in (ana.home / "TASK.md").read_text()
    as_agent(team, "ana", "test -f ../AGENTS.md; git commit -qam on; ! git branch -f main")


def test_it_comes_back_after_a_retirement_too(team, ana, events):
    as_agent(team, "ana", f"{WORK}; {SAVE}")
    before = state_of(ana.worktree)
    shutil.rmtree(ana.home)
    team.retire("ana", force=True)
    team.restore("ana")
    assert state_of(ana.worktree) == before
    assert any("rebuilt from checkpoint 1" in event.message for event in events)


def test_what_was_committed_or_staged_since_is_not_taken_back(team, ana):
    as_agent(team, "ana", f"{WORK}; {SAVE}; echo newer > README.md; git commit -qm later README.md")
    head = git(ana.worktree, "rev-parse", "HEAD")
    shutil.rmtree(ana.home)
    team.doctor(fix=True)
    assert git(ana.worktree, "rev-parse", "HEAD") == head
    assert git(ana.worktree, "status", "--porcelain") == "D src/lib.py\n?? new"


def test_with_no_checkpoint_it_gets_what_git_has(team, ana):
    commit(ana.worktree, {"a": "a"})
    before = state_of(ana.worktree)
    shutil.rmtree(ana.home)
    assert team.doctor(fix=True).problems == ()
    assert state_of(ana.worktree) == before


@pytest.mark.slow
def test_a_submodule_comes_back_too(repo, team, tmp_path):
    git(repo, "submodule", "add", make_repo(tmp_path / "lib"), "lib")
    git(repo, "commit", "-qm", "lib")
    ana = team.add("ana")
    sh(ana.worktree / "lib", WORK)
    as_agent(team, "ana", SAVE)
    before = state_of(ana.worktree), state_of(ana.worktree / "lib")
    shutil.rmtree(ana.home)
    assert team.doctor(fix=True).problems == ()
    assert (state_of(ana.worktree), state_of(ana.worktree / "lib")) == before


def test_a_damaged_checkpoint_gives_way_to_the_one_before(repo, team, ana, events):
    as_agent(team, "ana", f"echo a > a; {SAVE}; echo b > b; {SAVE}")
    next(repo.glob(".git/worktrees/*/agenthome-checkpoints/2.tar")).write_bytes(b"")
    shutil.rmtree(ana.home)
    assert team.doctor(fix=True).problems == ()
    assert git(ana.worktree, "status", "--porcelain") == "?? a"
    assert any("checkpoint 2 is damaged" in event.message for event in events)


def test_it_names_a_file_that_was_too_large_to_save(team, ana, events):
    with (ana.worktree / "data").open("wb") as file:
        file.truncate(observe.MAX_FILE_BYTES + 1)
    as_agent(team, "ana", SAVE)
    shutil.rmtree(ana.home)
    team.doctor(fix=True)
    assert any("data (over 50 MB)" in event.message for event in events)


def test_the_remedy_for_a_lost_dot_git_brings_the_work_back(team, ana, tmp_path):
    as_agent(team, "ana", f"{WORK}; {SAVE}")
    before = state_of(ana.worktree)
    sh(ana.worktree, "rm .git new; git init -q")
    (problem,) = team.doctor().problems
    assert not problem.fixable and "doctor --fix" in problem.remedy
    ana.worktree.rename(tmp_path / "away")
    assert team.doctor(fix=True).problems == ()
    assert state_of(ana.worktree) == before
