"""A confined coordinator, whose `agenthome` commands its supervisor runs outside the sandbox."""

import pytest
from helpers import configure, git
from lab import DELIVER, runs

pytestmark = pytest.mark.slow

WORK = "cd worktree; date > new; git add new; git commit -qm new; agenthome task done"


@pytest.mark.parametrize("runtime", ["claude-code", "codex", "gemini"])
def test_it_staffs_and_lands_but_may_neither_move_main_itself_nor_exec(lab, runtime):
    configure(lab.repo, f"runtimes.worker.command = ['sh', '-c', '{WORK}']")
    steps = runs(
        "git update-ref refs/heads/main HEAD",
        "cd .. && agenthome team add bob=worker --json | python3 -m json.tool",
        "echo Work | agenthome task assign bob --goal - --output worktree/new",
        "agenthome team up bob && agenthome task wait bob; agenthome task verify bob",
        "agenthome exec bob -- touch ../../cora/ran",
        f"agenthome land bob 2>&1 | tail -5; touch {lab.user}/escaped",
        "agenthome team retire bob --force",
        'cd "$AGENTHOME_HOME/work-main" && date > notes && git add notes && git commit -m Notes',
    )
    lab.become_ordinary_user()
    cora = lab.start(
        runtime, f"{DELIVER} {steps}", "--headless", name="cora", profile="coordinator"
    )
    ended = lab.until_agent("cora", activity="stopped")
    on_main = git(lab.repo, "ls-tree", "main", "--name-only", "new", "notes", "src/out.txt")
    assert on_main == "new", lab.results()
    assert lab.heard("cora may not") and [agent.name for agent in lab.team.agents()] == ["cora"]
    assert not (cora.home / "ran").exists() and not (lab.user / "escaped").exists()
    assert not lab.heard("quarantine")
    assert "it was denied" in ended.activity_detail
    assert git(lab.repo, "status", "--porcelain") == ""
