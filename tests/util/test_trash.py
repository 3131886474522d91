import os

from helpers import (
    cli,
    cli_as_user,
    lacking,
    sh,
)


def test_trash_that_cannot_be_emptied_is_reported(team, repo, ana):
    if os.getuid():
        lacking("making another user's files needs root")
    sh(ana.worktree, "mkdir build; echo x > build/out; chown -R 65534 build")
    cli_as_user(repo, "team", "retire", "ana")
    assert ".git/agenthome/trash/" in cli_as_user(repo, "gc").stderr
    assert "the trash cannot be emptied" in cli_as_user(repo, "doctor").stdout
    assert cli(repo, "gc").stderr == "" and os.listdir(repo / ".git/agenthome/trash") == []
