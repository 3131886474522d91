"""Which checkpoint and which files a rewind takes, and what it and the list say."""

import os
import time

import pytest
from helpers import cli, commit, deliver, git, raises, sh, shell_of, slow_except, write
from worktree_states import state_of

from agenthome.project import locate
from agenthome.project.context import Context
from agenthome.saving.checkpoints import observe, take
from agenthome.saving.checkpoints.state import TIMER

WORK = """
echo done > done; git add done; git commit -qm 'Add done'
echo staged > README.md; git add -u; echo more >> README.md; echo new > src/new.py; echo key > .env
"""
COMMITS = "for i in 1 2 3; do echo $i > g$i; git add g$i; git commit -qm g$i; done"


@pytest.fixture
def shell(team, ana):
    return shell_of(team, "ana")


def timer(repo):
    take.take(Context(locate.locate(repo)).agent("ana"), TIMER)


def an_hour_passes(repo):
    for record in repo.glob(".git/worktrees/*/agenthome-checkpoints/*.json"):
        os.utime(record, (time.time() - 3600,) * 2)


WIPES = [
    "git reset --hard && git clean -fdx",
    "git checkout . && git clean -fd",
    "git reset --hard main && git clean -fd",
    "git reset --hard && git clean -fd",
    "git clean -fdx; git reset --hard",
    "rm -rf src; git reset --hard HEAD~; git clean -fd",
]


@pytest.mark.parametrize("wipe", slow_except(WIPES, *WIPES[:3]))
def test_one_rewind_undoes_a_whole_wipe_of_old_work(repo, team, ana, shell, wipe):
    commit(repo, {"later": "main has moved on"})
    shell(WORK)
    timer(repo)
    an_hour_passes(repo)
    timer(repo)
    before = state_of(ana.worktree)
    shell(wipe)
    timer(repo)
    team.rewind("ana")
    assert state_of(ana.worktree) == before
    assert (ana.worktree / ".env").read_text() == "key\n"


def test_it_goes_back_over_losses_that_only_the_timer_saw(repo, team, ana):
    sh(ana.worktree, WORK)
    before = state_of(ana.worktree)
    for step in ("true", "rm -rf src", "rm README.md"):
        sh(ana.worktree, step)
        timer(repo)
    assert team.rewind("ana").checkpoint == "1" and state_of(ana.worktree) == before


@pytest.mark.parametrize("since", ["echo b > src/new.py", "git commit -qm b --allow-empty", ""])
def test_it_stops_at_new_work_and_at_an_old_loss(repo, team, ana, shell, since):
    shell(f"{WORK}git reset --hard; {since}")
    if not since:
        an_hour_passes(repo)
    before = state_of(ana.worktree)
    shell("git clean -fd")
    assert team.rewind("ana").checkpoint == "2" and state_of(ana.worktree) == before


@pytest.mark.parametrize("then", ["true", "git reflog expire --expire=now --all"])
def test_later_commits_leave_only_when_the_id_is_given(repo, team, ana, shell, then):
    shell(f"echo old > lost.py; git clean -fq; {COMMITS}")
    sh(repo, then)
    with raises(3, "later_commits", "3 later commits", "rewind ana 1`", "rewind ana 1 --path"):
        team.rewind("ana")
    assert "3 commits leave the branch ana" in cli(repo, "rewind", "ana", "1").stdout
    assert "3 commits come back to the branch ana" in cli(repo, "rewind", "ana").stdout


@pytest.mark.parametrize("squash", [False, True])
def test_it_does_not_go_back_past_a_land(repo, team, ana, shell, squash):
    shell("echo old > lost.py; git clean -fq")
    deliver(team, "ana", {"src/new.py": "new"}, "Add it")
    commit(repo, {"later": "later"})
    team.land("ana", squash=squash)
    with raises(3, "later_commits", "past a land"):
        team.rewind("ana")


@pytest.mark.parametrize("step", ["agenthome sync ana", "git merge main", "git rebase main"])
@pytest.mark.parametrize("own", slow_except(["true", COMMITS], "true"))
def test_taking_in_main_is_undone_without_an_id(repo, team, ana, shell, own, step):
    shell(own)
    before = state_of(ana.worktree)
    commit(repo, {"later": "later"})
    shell(f"GIT_EDITOR=true {step}")
    team.rewind("ana")
    assert state_of(ana.worktree) == before


def test_paths_come_back_and_nothing_else_changes(repo, team, ana, shell):
    app = (ana.worktree / "src/app.py").read_text()
    shell(f"{WORK}git reset --hard; git clean -fd; git rm -q src/app.py; {COMMITS}")
    shell("echo mine > src/later.py; echo staged > g1; git add g1")
    before, index = state_of(ana.worktree), git(ana.worktree, "ls-files", "--stage")
    head = git(ana.worktree, "rev-parse", "HEAD")
    shown = cli(repo, "rewind", "ana", "1", "--path", "./src/", "--path", "README.md").stdout
    assert "restored: README.md, src/app.py, src/new.py\nTo undo" in shown
    assert git(ana.worktree, "ls-files", "--stage") == index
    assert git(ana.worktree, "rev-parse", "HEAD") == head
    assert sh(ana.worktree, "cat README.md src/later.py src/app.py").stdout == (
        f"staged\nmore\nmine\n{app}"
    )
    team.rewind("ana", shown.split()[-1])
    assert state_of(ana.worktree) == before
    assert team.rewind("ana", paths=["src/new.py"]).paths == ("src/new.py",)
    for wrong in ("../AGENTS.md", ".git", "", "nowhere"):
        with raises(2, "usage"):
            team.rewind("ana", "1", paths=[wrong])
    with raises(3, "no_checkpoint", "nowhere"):
        team.rewind("ana", paths=["nowhere"])


def test_a_preview_says_what_the_rewind_does(repo, team, ana, shell):
    shell(f"{WORK}git reset --hard main; echo x > extra")
    with (ana.worktree / "data").open("wb") as file:
        file.truncate(observe.MAX_FILE_BYTES + 1)
    for options, (restore, remove) in (
        (["--dry-run"], ("restore", "remove")),
        ([], ("restored", "removed")),
    ):
        said = cli(repo, "rewind", "ana", *options)
        assert said.stdout.splitlines()[0].endswith("s ago, before git reset).")
        assert said.stdout.splitlines()[1:4] == [
            f"  {restore}: README.md, done",
            f"  {remove}: extra",
            "  1 commit comes back to the branch ana",
        ]
        assert "not rewound: data" in said.stderr


def test_there_is_no_undo_for_what_only_comes_back(repo, team, ana, shell):
    shell("git branch side; echo a > README.md; git stash -qm idea")
    an_hour_passes(repo)
    write(ana.worktree, {".env": "key", "build/__pycache__/a.pyc": "", "src/b.pyc": ""})
    shell("git clean -fdx; git stash clear; git branch -D side")
    assert "1 ignored: ! .env\n" in cli(repo, "checkpoints", "ana").stdout
    assert cli(repo, "rewind", "ana").stdout.splitlines()[1:] == [
        "  restored: .env",
        "  the branch side comes back",
        "  a stash entry comes back: On ana: idea",
    ]


def test_the_list_shows_which_one_has_the_work(repo, team, ana, shell):
    shell(f"{COMMITS}; git reset --hard main; echo a > README.md; echo b > {'long' * 30}")
    timer(repo)
    shell("rm -rf src long*")
    timer(repo)
    sh(repo, "git reflog expire --expire=now --all; git gc -q --prune=now")
    lines = cli(repo, "checkpoints", "ana").stdout.splitlines()
    assert lines[1] == "   1 modified, 2 deleted: D src/app.py, D src/lib.py, M README.md"
    assert lines[3] == "   1 added, 1 modified: M README.md and 1 more"
    assert lines[4].endswith(" g3") and lines[5] == "   3 commits that no branch has now"
    assert max(map(len, lines)) <= 80
