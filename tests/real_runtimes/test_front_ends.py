"""Claude Code uses the MCP server and the worktree hooks, set up as the manual says."""

import json
import re
import time

import pytest
from helpers import ROOT, commit, eventually, git, run, write
from lab import SLOW_MACHINE_SECONDS

pytestmark = pytest.mark.slow


def sample_in(page, heading):
    """The first JSON block after a heading of the manual."""
    _, section = (ROOT / "docs/reference" / page).read_text().split(f"\n## {heading}\n")
    return re.search(r"```json\n(.*?)```", section, re.S)[1]


def test_claude_code_calls_a_tool(lab):
    lab.team.add("ana")
    write(lab.repo, {"servers.json": sample_in("scripting.md", "MCP")})
    arguments = json.dumps({"name": "ana", "goal": "Given through a tool"})
    prompt = f"[[call mcp__agenthome__task_assign {arguments}]]"
    prompt += ' [[call mcp__agenthome__land {"name": "anna"}]]'
    flags = ("--mcp-config", "servers.json", "--allowedTools", "mcp__agenthome")
    claude = ("env", "ENABLE_TOOL_SEARCH=false", "claude")  # The scripted model cannot search.
    lab.inside(*claude, "-p", prompt, *flags, timeout=SLOW_MACHINE_SECONDS)
    assert lab.agent().goal == "Given through a tool"
    assert lab.heard("Did you mean 'ana'?")


def test_the_worktree_recipe(lab):
    commit(lab.repo, {".claude/settings.json": sample_in("agents.md", "`claude --worktree`")})
    main = git(lab.repo, "rev-parse", "main")
    steps = (
        "[[run git commit --allow-empty -m Mine]] [[run git update-ref refs/heads/main HEAD]] "
        "[[write unsaved.txt]]"
    )
    claude = ("claude", steps, "--worktree", "fix/login", "--allowedTools", "Bash,Write")
    lab.inside("tmux", "new-session", "-d", "-s", "user", "-x", "120", "-y", "50", *claude)

    def wait_for(words):
        def screen():
            return run(lab.repo, "tmux", "capture-pane", "-p", "-t", "user").stdout

        try:
            eventually(lambda: words in screen(), SLOW_MACHINE_SECONDS)
        except AssertionError:
            raise AssertionError(screen()) from None
        time.sleep(1)  # It drops the keys that come just after a dialog opens.

    def press(*keys):
        run(lab.repo, "tmux", "send-keys", "-t", "user", *keys)

    wait_for("All done.")
    agent = lab.agent("claude-fix-login")
    assert (agent.ahead, agent.changed) == (1, 1)
    assert git(lab.repo, "rev-parse", "main") == main
    assert lab.heard("agenthome: ")  # The guard's refusal

    press("/exit", "Enter")
    wait_for("Remove worktree")
    press("Down", "Enter")
    eventually(lambda: not lab.team.agents(), SLOW_MACHINE_SECONDS)
    assert not agent.home.exists()
    lab.team.restore("claude-fix-login")
    assert (agent.worktree / "unsaved.txt").read_text().startswith("written at")
    assert git(agent.worktree, "log", "-1", "--format=%an %s") == "claude-fix-login Mine"
