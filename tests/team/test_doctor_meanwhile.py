"""`doctor`, beside a command that is still running."""

import subprocess
import sys
from contextlib import contextmanager

from helpers import assert_only, eventually, git, hooks, process, raises


@contextmanager
def held_in_hook(repo, *words):
    """Run a command as far as its hook, which waits until the block ends."""
    waiting, gate = repo.parent / "waiting", repo.parent / "gate"
    waiting.unlink(missing_ok=True)
    gate.unlink(missing_ok=True)
    argv = (sys.executable, "-m", "agenthome", *words)
    with process(*argv, cwd=repo, stdout=subprocess.DEVNULL) as command:
        try:
            eventually(waiting.exists)
            yield command
        finally:
            gate.touch()
        command.wait()


def set_hooks(repo):
    wait = f"touch {repo.parent}/waiting; until [ -e {repo.parent}/gate ]; do sleep 0.05; done"
    hooks(repo, setup=wait, teardown=wait)


def test_a_running_operation_is_no_problem_and_is_left_alone(team, repo):
    set_hooks(repo)
    many = [f"a{number}" for number in range(6)]  # More than are built at a time, on few cores.
    for words in (("add", *many), ("retire", "a0"), ("restore", "a0")):
        with held_in_hook(repo, "team", *words) as command:
            found = team.doctor(fix=True)
            assert (found.problems, found.fixed) == ((), ())
            with raises(3, "unfinished", "is still running"):
                team.command("a0", ["true"])
        assert command.returncode == 0
    assert_only(repo, *many)


def test_a_killed_operation_is_reported_though_its_hook_lives_on(team, repo):
    set_hooks(repo)
    with held_in_hook(repo, "team", "add", "ana") as command:
        command.kill()
        command.wait()
        assert [problem.code for problem in team.doctor().problems] == ["unfinished"]


def test_a_branch_to_land_on_that_is_gone_or_behind_is_noted(team, repo, origin):
    git(repo, "push", "-q", "origin", "main:release")
    team.add("ana", base="origin/release")
    newer = git(repo, "commit-tree", "-p", "main", "-m", "newer", "main^{tree}")
    git(repo, "push", "-q", "origin", f"{newer}:refs/heads/release")
    assert "target_behind" in [note.code for note in team.doctor().notes]
    git(repo, "branch", "-D", "release")
    assert "target_missing" in [note.code for note in team.doctor().notes]
