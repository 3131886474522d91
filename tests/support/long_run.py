"""A long backlog on unreliable workers, under a run that is killed again and again."""

import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter

import scripted_worker
from helpers import commit, git, process
from runs import starts

from agenthome import Team

# Each is safe to start again, as a real worker would be.
FILE = "echo {id} > {id}"
COMMIT = "git add -A; git commit -qm {id} --no-edit; agenthome task done"
GOOD = f"{FILE}; {COMMIT}"
KINDS = {
    "plain": f"*: {GOOD}",
    "slow": f"*: sleep 4; {GOOD}",
    "silent": f"*: {FILE}",
    "crashing": f"1: {FILE}; echo lost {{id}}; exit 1\n*: {GOOD}",
    "breaking": f"1: touch broken; {GOOD}\n*: rm -f broken; {GOOD}",
    "flaky": f"*: touch {{id}}.flake; {GOOD}",
    "conflicting": f"*: resolve; grep -qx {{id}} changes || echo {{id}} >> changes; {GOOD}",
    "hopeless": f"*: touch broken; {GOOD}",
}
SHARES = {"plain": 78, "conflicting": 30, "hopeless": 2} | dict.fromkeys(
    ("slow", "silent", "crashing", "breaking", "flaky"), 18
)
CHECK = (
    "for f in *.flake; do [ ! -e $f ] || [ -e {0}/$f ] || {{ touch {0}/$f; exit 1; }}; done; "
    "test ! -e broken"
)
KILLS = 20


def starts_per_landed_task(repo, folder):
    """Runs 200 tasks on four workers, and asserts that each good one lands exactly once."""
    chance, team = random.Random(34), Team.open(repo)
    commit(repo, {"changes": "# Changes\n"})
    (folder / "flakes").mkdir()
    log = scripted_worker.install(repo, folder, f"land.check = '{CHECK.format(folder / 'flakes')}'")
    kinds = [kind for kind, number in SHARES.items() for _ in range(number)]
    chance.shuffle(kinds)
    ids = [f"{kind}{number}" for number, kind in enumerate(kinds)]
    for task_id, kind in zip(ids, kinds, strict=True):
        team.add_task(KINDS[kind].format(id=task_id), id=task_id, outputs=[task_id])
    run_with_kills(repo, log, chance)

    good = [task_id for task_id in ids if not task_id.startswith("hopeless")]
    tasks = team.tasks()
    assert len(tasks) == 200 and [task.id for task in tasks if task.state == "landed"] == good
    assert {task.state for task in tasks if task.id not in good} == {"abandoned"}
    assert Counter(e.task for e in team.events() if e.kind == "landed") == Counter(good)
    assert all((repo / task_id).read_text() == f"{task_id}\n" for task_id in good)
    conflicting = [task_id for task_id in good if task_id.startswith("conflicting")]
    assert sorted((repo / "changes").read_text().splitlines()[1:]) == sorted(conflicting)
    for task in (task for task in tasks if task.id in good):
        has_failed_once = task.id.startswith(("crashing", "breaking"))
        # A failure that is like another task's may be excused.
        assert 1 <= task.attempts <= 1 + has_failed_once, task
    assert not git(repo, "log", "--first-parent", "--format=%H", "main", "--", "broken")
    assert team.agents() == [] and git(repo, "branch", "--format=%(refname:short)") == "main"
    return len(starts(log)) / len(good)


def run_with_kills(repo, log, chance):
    """The kills are spread over the work, and every other one takes the run's children too."""
    argv = (sys.executable, "-m", "agenthome", "run", "--workers", "4")
    moments = sorted(chance.sample(range(1, 240), KILLS))
    while True:
        with process(*argv, cwd=repo, start_new_session=True, stdout=subprocess.DEVNULL) as run:
            while run.poll() is None and not (moments and len(starts(log)) >= moments[0]):
                time.sleep(0.1)
            time.sleep(chance.uniform(0.5, 2))
            if run.poll() is None:
                (os.killpg if moments.pop(0) % 2 else os.kill)(run.pid, signal.SIGKILL)
            elif run.returncode != 3:  # 3: a git of the last run still has the lock.
                break
    assert (run.returncode, moments) == (1, [])
