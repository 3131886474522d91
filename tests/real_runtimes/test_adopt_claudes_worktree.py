"""`team adopt`, on a worktree that Claude Code has made without our hooks."""

import os
import signal

import pytest
from helpers import eventually, git, is_alive, raises, run
from lab import DELIVER, SLOW_MACHINE_SECONDS

pytestmark = pytest.mark.slow


def test_it_is_adopted_once_claude_code_has_gone(lab):
    steps = "[[write kept.txt]] [[run git add kept.txt]] [[run git commit -m Mine]] [[write loose]]"
    claude = ("claude", steps, "--worktree", "login", "--allowedTools", "Bash,Write")
    lab.inside("tmux", "new-session", "-d", "-s", "user", "-x", "120", "-y", "50", *claude)
    theirs = lab.repo / ".claude/worktrees/login"
    eventually((theirs / "loose").exists, SLOW_MACHINE_SECONDS)
    with raises(3, "in_use", "Claude Code"):
        lab.team.adopt(theirs)

    pid = int(run(lab.repo, "tmux", "display-message", "-p", "-t", "user", "#{pane_pid}").stdout)
    os.killpg(pid, signal.SIGKILL)
    eventually(lambda: not is_alive(pid))
    assert "locked" in git(lab.repo, "worktree", "list")
    agent = lab.team.adopt(theirs)
    assert (agent.name, agent.branch) == ("login", "worktree-login")
    assert git(agent.worktree, "status", "--porcelain") == "?? loose"

    (agent.worktree / "loose").unlink()
    lab.team.assign("login", DELIVER)
    lab.up("login")
    eventually(lambda: lab.agent("login").task == "delivered", SLOW_MACHINE_SECONDS)
    assert lab.team.land("login").paths == ("kept.txt", "src/out.txt")
    assert lab.team.retire("login").branch_kept is False
