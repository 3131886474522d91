"""All that a checkpoint promises to bring back, read without agenthome."""

import stat

from helpers import git, tree


def state_of(worktree):
    asked = (
        ("rev-parse", "HEAD"),
        ("rev-parse", "--symbolic-full-name", "HEAD"),
        ("ls-files", "--stage", "-v"),
        ("status", "--porcelain=v2", "-uall"),
    )
    answers = [git(worktree, "--no-optional-locks", *args) for args in asked]
    found = {path: file for path, file in tree(worktree).items() if not stat.S_ISDIR(file[0])}
    return found, answers
