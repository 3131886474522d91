"""Random edits and discarding commands, some of them killed. Each earlier state comes back."""

import os
import random
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest
from helpers import eventually, git, run, slow_except, tree
from worktree_states import state_of

PATHS = ["a", "a/b", "a/b/c", "src", "src/app.py", "README.md", "-x y\n", "caf\udce9", "*"]
KEEPING = ["add -A", "add -u", "add -N .", "commit -qam work", "commit -qm staged"]
DISCARDING = [
    *("reset --hard", "reset --hard HEAD~", "reset HEAD~", "checkout .", "checkout -f main -- ."),
    *("restore -SW .", "clean -fd", "rm -rf src", "stash -u", "stash pop", "stash clear"),
    *("read-tree --reset -u main", "switch -f --detach HEAD~", "switch -fC ana", "rebase main"),
]


def edit(chance, root):
    path = root / chance.choice(PATHS)
    for above in reversed(path.relative_to(root).parents[:-1]):
        if (root / above).is_symlink() or (root / above).is_file():
            (root / above).unlink()
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
    kind = chance.choice(["text", "text", "program", "link", "gone"])
    if kind == "link":
        path.symlink_to(chance.choice(["docs", "nowhere"]))
    elif kind != "gone":
        path.write_bytes(chance.randbytes(chance.choice([0, 9, 9])))
        path.chmod(0o755 if kind == "program" else 0o644)


def killed(chance, usual_seconds, argv, **options):
    """Kill a command at a random moment. A git that it has shielded from that is waited for."""
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    with subprocess.Popen(argv, start_new_session=True, **quiet, **options) as child:
        time.sleep(chance.uniform(0.4, 1) * usual_seconds)
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)

    def is_at_work(process):
        return any(str(options["cwd"].parent) in word for word in process.info["cmdline"] or ())

    eventually(lambda: not any(map(is_at_work, psutil.process_iter(["cmdline"]))))


@pytest.mark.parametrize("seed", slow_except(range(6), 0))
def test_each_earlier_state_comes_back(repo, team, ana, seed):
    chance, root, earlier = random.Random(seed), ana.worktree, {}
    env, main = team.command("ana", ["true"]).env, tree(repo)

    def as_agent(words):
        return run(root, "git", *words.split(), env=env, status=None)

    def note_state():
        """A command that discards nothing, but could have, leaves a checkpoint of this state."""
        start = time.monotonic()
        assert as_agent("clean -f no-such-file").returncode == 0
        seconds = time.monotonic() - start
        state = state_of(root)
        assert earlier.setdefault(team.checkpoints("ana")[0].id, state) == state
        return seconds

    seconds = note_state()
    for _ in range(10):
        for _ in range(chance.randint(1, 5)):
            edit(chance, root)
            if chance.random() < 0.3:
                as_agent(chance.choice(KEEPING))
        before, command = state_of(root), chance.choice(DISCARDING)
        action = chance.choice(["run", "run", "kill", "kill a rewind"])
        if action == "run":
            as_agent(command)
        elif action == "kill":
            killed(chance, seconds, ["git", *command.split()], cwd=root, env=env)
        else:
            rewind = [sys.executable, "-m", "agenthome", "rewind", "ana", chance.choice([*earlier])]
            note_state()
            killed(chance, 3 * seconds, rewind, cwd=repo)
        for lock in repo.glob(".git/**/*.lock"):  # A person removes what a killed git leaves.
            lock.unlink()
        if action != "kill a rewind" and state_of(root) != before:
            earlier[team.checkpoints("ana")[0].id] = before
        seconds = note_state()

    git(repo, "reflog", "expire", "--expire=now", "--all")
    for checkpoint in chance.sample(sorted(earlier), len(earlier)):
        git(repo, "gc", "-q", "--prune=now")
        team.rewind("ana", checkpoint)
        assert state_of(root) == earlier[checkpoint], checkpoint
    assert tree(repo) == main
