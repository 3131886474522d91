"""A real runtime destroys its own work, in its sandbox, and a rewind brings that back."""

import pytest
from helpers import git
from lab import RUNTIMES

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_files_that_a_shell_command_deleted_come_back(lab, runtime):
    ana = lab.team.add("ana", runtime=runtime)
    if runtime in ("codex", "gemini"):
        lab.up()
        lab.team.down()
        lab.approve_hooks(runtime)
    remove = "rm -r src" if runtime in ("codex", "gemini") else "rm -rf src"  # They refuse `-f`.
    lab.team.assign("ana", f"[[write src/one.txt]] [[write src/two.txt]] [[run {remove}]]")
    lab.up("--headless")
    lab.until_agent(activity="stopped")
    assert not (ana.worktree / "src").exists(), lab.team.logs("ana")
    reasons = [checkpoint.reason for checkpoint in lab.team.checkpoints("ana")]
    assert reasons[0] in ("end of turn", "timer") and len(reasons) >= 3

    lab.cli("rewind", "ana")
    assert git(ana.worktree, "status", "--porcelain") == "?? src/one.txt\n?? src/two.txt"


@pytest.mark.parametrize("runtime", RUNTIMES[:2])
def test_git_discards_work_in_the_sandbox_and_the_agent_is_told_of_a_rewind(lab, runtime):
    steps = ("git add src/one.txt", "git restore --staged --worktree src", "git rm README.md")
    goal = " ".join(f"[[run {step}]]" for step in (*steps, "git reset --hard"))
    ana = lab.start(runtime, f"[[write src/one.txt]] {goal}")
    lab.until(lambda: lab.heard("HEAD is now at"))
    lab.until(lambda: lab.team.checkpoints("ana")[0].reason == "end of turn")
    assert not (ana.worktree / "src/one.txt").exists()
    (saved,) = [c for c in lab.team.checkpoints("ana") if c.reason == "before git restore"]
    lab.cli("rewind", "ana", saved.id)
    assert (ana.worktree / "src/one.txt").exists()
    lab.until(lambda: lab.heard(f"rewound to checkpoint {saved.id}"))
