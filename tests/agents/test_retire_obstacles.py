import pytest
from helpers import (
    assert_only,
    cli_as_user,
    configure,
    sh,
    write,
)

from agenthome import Team

OBSTACLES = {
    "an unreadable folder": ("mkdir build; echo x > build/f; chmod 0 build", "cannot be read"),
    "an unreadable file": ("echo x > ../scratch/f; chmod 0 ../scratch/f", "cannot be read"),
    "a read-only home": ("chmod 555 ..", "not writable"),
    "a deep folder": (
        """mkdir build
        for _ in $(seq 25); do mkdir x; mv build x/$(printf %0200d 1); mv x build; done""",
        "too deeply",
    ),
}


@pytest.mark.parametrize("obstacle", OBSTACLES)
def test_what_would_stop_a_retire_is_refused_and_the_agent_stays_usable(team, repo, ana, obstacle):
    make, words = OBSTACLES[obstacle]
    sh(ana.worktree, make)
    for flag in ("--dry-run", "--force"):
        assert words in cli_as_user(repo, "team", "retire", "ana", flag, status=3).stderr
    assert_only(repo, "ana")
    assert team.gc(dry_run=True) == []
    sh(ana.home, "chmod -R u+rwx . ; rm -rf worktree/build")


def test_a_teardown_may_remove_what_cannot_be_saved(team, repo):
    configure(repo, "[hooks]\nteardown = 'test ! -e ../scratch/go || rmdir build'")
    sh(team.add("ana").worktree, "mkdir build; chmod 0 build")
    assert "teardown has run" in cli_as_user(repo, "team", "retire", "ana", status=3).stderr
    assert_only(repo, "ana")
    write(team.path("ana", home=True), {"scratch/go": ""})
    cli_as_user(repo, "team", "retire", "ana")
    assert_only(repo)


def test_a_disposable_folder_need_not_be_readable(team, repo):
    configure(repo, 'disposable = ["build/"]')
    sh(team.add("ana").worktree, "mkdir build; chmod 0 build")
    assert "worktree/build" in cli_as_user(repo, "team", "retire", "ana").stdout


def test_what_a_watcher_remakes_blocks_neither_retire_nor_restore(repo, ana):
    def watch(event):
        if event.message == "remove the home":
            write(ana.worktree, {".cache/log": "late"})

    team = Team.open(repo, progress=watch)
    team.retire("ana")
    assert not ana.home.exists()
    (ana.worktree / ".cache/deep").mkdir(parents=True)
    team.restore("ana")
    assert [path.read_text() for path in ana.home.glob("worktree-late-*/.cache/log")] == ["late"]
    assert_only(repo, "ana")
