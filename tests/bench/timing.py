"""What the benchmarks share: generated repos, timing in turns, and printing a row."""

import json
import os
import random
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from agenthome import Team

AGENTHOME = str(Path(sys.executable).with_name("agenthome"))
STATUS_LOOP = 'for w in "$PWD"-agents/*/worktree; do git -C "$w" status --porcelain; done'
WORK = """
echo $$ > $AGENTHOME_NAME; git add $AGENTHOME_NAME; git commit -qm Work; agenthome task done
"""


class Timing(NamedTuple):
    wall: float
    cpu: float


def total(timings):
    return Timing(*map(sum, zip(*timings, strict=True)))


def run(cwd, *argv, **options):
    subprocess.run(list(map(str, argv)), cwd=cwd, check=True, stdout=subprocess.DEVNULL, **options)


def settle():
    while any(Path.cwd().glob("*/.git/agenthome/trash/*")):
        time.sleep(0.05)
    os.sync()


def timed(cwd, *argv, **options):
    return timed_call(lambda: run(cwd, *argv, **options))


def timed_call(function):
    settle()
    start, cpu_before = time.perf_counter(), cpu_seconds()
    function()
    return Timing(time.perf_counter() - start, cpu_seconds() - cpu_before)


def cpu_seconds():
    """Of this process, and of each process below it that has ended and was waited for."""
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def make_repo(name, files):
    """A packed repo of text files of about 4 kB, 100 to a folder."""
    repo, chance = Path(name).resolve(), random.Random(0)
    words = [chance.randbytes(4).hex() for _ in range(2000)]
    run(".", "git", "init", "-q", "-b", "main", repo)
    with subprocess.Popen(
        ["git", "fast-import", "--quiet"], cwd=repo, stdin=subprocess.PIPE
    ) as git:
        git.stdin.write(b"commit refs/heads/main\ncommitter B <b@example.com> 0 +0000\ndata 0\n")
        for number in range(files):
            text = " ".join(chance.choices(words, k=450)).encode()
            git.stdin.write(b"M 644 inline d%d/f%d\n" % (number // 100, number))
            git.stdin.write(b"data %d\n%s\n" % (len(text), text))
    run(repo, "git", "reset", "-q", "--hard")
    refresh(repo)
    return repo


def make_team(name, agents, files):
    """Each agent has a commit and an uncommitted edit, on files that no other has changed."""
    repo = make_repo(name, files)
    worktrees = [a.worktree for a in Team.open(repo).add_many(f"a{n}" for n in range(agents))]
    for number, worktree in enumerate(worktrees):
        first, second = (worktree / f"d{n // 100}/f{n}" for n in (2 * number, 2 * number + 1))
        first.write_text("committed")
        run(worktree, "git", "commit", "-qam", "work")
        second.write_text("edited")
    refresh(*worktrees)
    return repo


def refresh(*worktrees):
    """Git rereads files that are as new as the index, until a later `git status` rewrites it."""
    time.sleep(1.1)
    for worktree in worktrees:
        run(worktree, "git", "status")


def compare(rounds, work, target, ours, theirs, after=lambda: None):
    pairs = []
    for number in range(rounds):
        # Each goes first in every other round.
        times = {side: side() for side in ((ours, theirs) if number % 2 else (theirs, ours))}
        pairs.append((times[ours], times[theirs]))
        after()
    report(work, target, pairs)


def report(work, target, pairs):
    ratios = [ours.wall / theirs.wall for ours, theirs in pairs]
    ratio = f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
    in_cpu = statistics.median(ours.cpu / theirs.cpu for ours, theirs in pairs)
    ours, theirs = (statistics.median(t.wall for t in side) for side in zip(*pairs, strict=True))
    print(f"| {work} | {ours:#.3g} s | {theirs:#.3g} s | {ratio} | {in_cpu:.2f} | {target} |")


def report_figure(work, figure, target=""):
    print(f"| {work} | {figure} | | | | {target} |")


def configure(repo, settings):
    (repo / "agenthome.toml").write_text(settings)
    run(repo, "sh", "-c", "git add agenthome.toml && git commit -qm settings")
    team = Team.open(repo)
    team.trust()
    return team


def deliver(team, names):
    for agent in team.add_many(names):
        team.assign(agent.name, "Add a file", outputs=[f"worktree/{agent.name}"])
        command = team.command(agent.name, ["sh", "-ec", WORK])
        run(command.cwd, *command.argv, env=command.env)


def add_lease(repo, allowed):
    lease = {"allowed_write": allowed, "forbidden": [".env", "secrets/", "**/*.pem"]}
    (repo / "agent-lease.json").write_text(json.dumps(lease))
    run(repo, "sh", "-c", "git add agent-lease.json && git commit -qm lease")
