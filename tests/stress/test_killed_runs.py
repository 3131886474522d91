"""Backlogs on four unreliable workers, under a run that is killed again and again."""

import os
import random
import signal
import subprocess
import sys
from collections import Counter
from contextlib import suppress

import long_run
import pytest
import scripted_worker
from helpers import git, need, process

pytestmark = pytest.mark.slow

KILLS = 14


def add_tasks(team):
    """Returns each task's right end: its state, and its attempts if those are certain."""
    expected = {}

    def add(task_id, goal, state, attempts, **options):
        options = {"outputs": [f"worktree/{task_id}"]} | options
        team.add_task(goal.replace("WORK", f"work {task_id}"), id=task_id, **options)
        expected[task_id] = (state, attempts)

    for n in range(2):
        add(f"crash{n}", f"1: echo {n}; crash\n*: rm unsaved.txt; WORK", "landed", 2)
        add(f"lie{n}", "1: lie\n*: WORK", "landed", 2)
        add(f"break{n}", "1: save broken; WORK\n*: git rm -q broken; WORK", "landed", 2)
        add(f"plain{n}", "*: WORK", "landed", 1, allow=[f"plain{n}", "shared"])
        add(f"next{n}", f"*: test -e crash{n} && WORK", "landed", 1, after=[f"crash{n}"])
    # The first attempt at `clash` starts from a main on which its rival has not yet landed.
    add("rival", "*: wait_for begun; save both; WORK", "landed", 1)
    landed = "until git cat-file -e main:rival; do sleep 0.3; done"
    add("clash", f"1: touch $LOG/begun; {landed}; resolve; save both; WORK", "landed", 1)
    add("block", "*: block 'Which colour?'", "blocked", 1)
    add("wait", "*: WORK", "queued", 0, after=["block"])
    add("hopeless", "1: crash\n2: crash\n3: save broken; WORK", "abandoned", 3)
    add("orphan", "*: WORK", "queued", 0, after=["hopeless"])
    add("study", "*: report found", "verified", 1, outputs=["reports/findings.md"])
    add(
        "informed",
        "*: test -s ../inputs/study/reports/findings.md && WORK",
        "landed",
        1,
        after=["study"],
    )
    add("race", "*: WORK", "landed", 1, race=2)
    add("last", "*: WORK", "landed", 1, after=["next0", "race", "informed"])
    return expected


def test_every_task_ends_in_the_right_state_exactly_once(team, repo, tmp_path):
    need("tmux")
    log = scripted_worker.install(repo, tmp_path, "land.check = 'test ! -e broken'")
    expected, chance, kills = add_tasks(team), random.Random(16), 0
    argv = (sys.executable, "-m", "agenthome", "run", "--workers", "4")
    while True:
        with process(*argv, cwd=repo, start_new_session=True) as run:
            with suppress(subprocess.TimeoutExpired):
                run.wait(chance.uniform(0.5, 4) if kills < KILLS else 600)
            if run.returncode not in (None, 3):  # 3: a git of the last run still has the lock.
                break
            if run.returncode is None:
                (os.killpg if kills % 2 else os.kill)(run.pid, signal.SIGKILL)
                kills += 1
    assert (run.returncode, len(expected)) == (1, 20) and kills >= 5
    tasks = team.tasks()
    assert {task.id: (task.state, task.attempts) for task in tasks} == expected
    landed = [task.id for task in tasks if task.state == "landed"]
    on_main = {
        name for name in git(repo, "ls-tree", "--name-only", "main").split() if name in expected
    }
    assert on_main == set(landed)
    assert all(len(set((repo / name).read_text().split())) == 1 for name in landed)
    again = {name for name, n in Counter((log / "starts").read_text().split()).items() if n > 1}
    came_back = ("crash0", "crash1", "lie0", "lie1", "break0", "break1", "clash", "hopeless")
    assert again == {f"run-{task_id}-1" for task_id in came_back}
    assert max(Counter(e.task for e in team.events() if e.kind == "landed").values()) == 1
    for commit in git(repo, "reflog", "--format=%H", "main").split():
        git(repo, "cat-file", "-e", f"{commit}:broken", status="fails")
    assert [agent.name for agent in team.agents()] == ["run-block-1"]
    assert team.doctor().problems == () and git(repo, "status", "--porcelain") == ""
    assert (team.restore("run-hopeless-1").worktree / "unsaved.txt").exists()


def test_two_hundred_tasks_land_once_each_and_are_seldom_started_again(repo, tmp_path):
    need("tmux")
    assert long_run.starts_per_landed_task(repo, tmp_path) < 1.6
