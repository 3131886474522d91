"""A coordinator in the default runtime, which has its own shell and its own permission rules."""

import pytest
from helpers import commit, configure, git
from lab import DELIVER

pytestmark = pytest.mark.slow


def test_claude_lands_but_may_neither_move_main_itself_nor_exec_unasked(lab):
    configure(lab.repo, "allow_commands = ['git update-ref *']")
    bob = lab.team.add("bob")
    commit(bob.worktree, {"new": "x"})
    commands = (
        "git update-ref refs/heads/main HEAD",
        "agenthome land bob",
        "agenthome exec bob -- touch ran",
    )
    steps = " ".join(f"[[run {command}]]" for command in commands)
    lab.start("claude-code", f"{DELIVER} {steps}", "--headless", profile="coordinator")
    ended = lab.until_agent(activity="stopped")
    assert git(lab.repo, "ls-tree", "main", "--name-only", "new", "src/out.txt") == "new"
    assert lab.heard("ana may not") and not (bob.worktree / "ran").exists()
    assert "agenthome exec" in ended.activity_detail.partition("it was denied")[2]
