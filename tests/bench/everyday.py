"""`status`, `new` and `land`, each beside its floor: what git and Python's start alone cost."""

import json
import os
import shlex
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

from timing import (
    AGENTHOME,
    STATUS_LOOP,
    Timing,
    compare,
    configure,
    deliver,
    make_repo,
    make_team,
    refresh,
    run,
    timed,
)

from agenthome import Team

PYTHON = shlex.join([sys.executable, "-c", "pass"])
CORES = os.cpu_count()
STATUSES = f"ls -d $PWD-agents/*/worktree | xargs -P {CORES + 2} -I W git -C W status --porcelain"


def shell(repo, *commands):
    return timed(repo, "sh", "-ec", "\n".join(commands))


def status(rounds):
    repo = make_team("fifty", 50, 2_000)
    ours, loop = partial(timed, repo, AGENTHOME, "status"), partial(shell, repo, STATUS_LOOP)

    def after_edits():
        for number, agent in enumerate(agents):
            edited = 2 * number + 1
            (agent.worktree / f"d{edited // 100}/f{edited}").write_text(str(time.time()))
        return ours()

    agents = sorted(Team.open(repo).agents(), key=lambda agent: int(agent.name[1:]))
    compare(rounds * 5, "`status` of 50 agents, repeated", 0.6, ours, loop)
    compare(rounds * 5, "its floor", "", partial(shell, repo, PYTHON, STATUSES), loop)
    compare(rounds * 5, "`status` when all 50 have just edited a file", "", after_edits, loop)
    small = partial(timed, make_team("one", 1, 2), AGENTHOME, "status")
    compare(rounds * 5, "`status` of one agent with two files", "", small, loop)
    status_of_new_agents(rounds)


def status_of_new_agents(rounds):
    """The loop has its own worktrees, since it would refresh the agents' indexes for us."""
    repo, plain = make_repo("new", 20_000), make_repo("plain", 20_000)
    Team.open(repo).add_many(f"a{number}" for number in range(20))
    worktrees = [f"{plain}-agents/a{number}/worktree" for number in range(20)]
    for worktree in worktrees:
        run(plain, "git", "worktree", "add", "-q", "--detach", worktree)
    time.sleep(1.1)
    ours, loop = partial(timed, repo, AGENTHOME, "status"), partial(shell, plain, STATUS_LOOP)
    compare(1, "`status` of 20 new agents, the first time", "", ours, loop)
    compare(rounds * 2, "`status` of 20 new agents, repeated", "1.0 in CPU", ours, loop)
    compare(rounds * 2, "its floor", "", partial(shell, plain, PYTHON, STATUSES), loop)


def new(rounds):
    repo, started = make_repo("new", 20_000), Path("started").resolve()
    command = json.dumps(["sh", "-c", f": > {shlex.quote(str(started))}; exec sleep 60"])
    team = configure(repo, f"runtime = 's'\nruntimes.s.command = {command}")
    team.new("Keep tmux's server running")
    plain = repo.with_name("plain")

    def git_add(*before, options=""):
        timing = shell(repo, *before, f"git {options} worktree add -q -b plain ../plain")
        run(repo, "git", "worktree", "remove", plain)
        run(repo, "git", "branch", "-qD", "plain")
        return timing

    def until_started():
        """The CPU time is that of the whole command, without the supervisor."""
        started.unlink()
        timing = timed(repo, AGENTHOME, "new", "Work", "--name", "ana")
        since_start = time.time() - started.stat().st_mtime
        team.retire("ana", force=True)
        return Timing(timing.wall - since_start, timing.cpu)

    def add(repo=repo):
        Team.open(repo).fill_spares(1)
        timing = timed(repo, AGENTHOME, "team", "add", "ana")
        Team.open(repo).retire("ana")
        return timing

    def new_from_spare():
        team.fill_spares(1)
        return until_started()

    # The second Python is the supervisor. The search is for a file that has been touched.
    checkout = partial(git_add, PYTHON, PYTHON, options=f"-c checkout.workers={2 * CORES}")
    search = f"ls | xargs -P {CORES} -n 100 sh -c 'find \"$@\" -cnewer .git/index' sh"
    for work, target, ours in (
        ("`new`, until the runtime starts", 1.1, until_started),
        ("its floor", "", checkout),
        ("`new` from a spare", 0.3, new_from_spare),
        ("its floor", "", partial(shell, repo, PYTHON, search, PYTHON)),
        ("add from a spare", 0.15, add),
        ("its floor", "", partial(shell, repo, PYTHON, search)),
        ("add from a spare, with two files", "", partial(add, make_repo("tiny", 2))),
    ):
        compare(rounds, work, target, ours, git_add)
    team.down()


def land(rounds):
    repo, plain = make_repo("land", 20_000), make_repo("plain", 20_000)
    team = configure(repo, "land.check = ''")
    theirs = plain.with_name("work")
    run(plain, "git", "worktree", "add", "-q", "-b", "work", theirs)
    refresh(team.add("ana").worktree, theirs)

    def ours(repo=repo):
        deliver(Team.open(repo), ["ana"])
        return timed(repo, AGENTHOME, "land", "ana")

    def fast_forward(*before):
        run(theirs, "sh", "-ec", f"echo {time.time()} > ana; git add ana; git commit -qm Work")
        return shell(plain, *before, "git merge -q --ff-only work")

    compare(rounds * 3, "`land` with no check", "4 in CPU", ours, fast_forward)
    # No land may leave the agent's uncommitted work unseen.
    floor = partial(fast_forward, PYTHON, "git -C ../work status")
    compare(rounds * 3, "its floor", "", floor, fast_forward)
    configure(tiny := make_repo("tiny", 2), "land.check = ''")
    compare(rounds * 3, "`land` with two files", "", partial(ours, tiny), fast_forward)


def many_agents(rounds):
    def add(count):
        repo, names = make_repo(f"many-{time.time_ns()}", 100), (f"a{n}" for n in range(count))
        return timed(repo, AGENTHOME, "team", "add", *names, stderr=subprocess.DEVNULL)

    compare(rounds, "adding 200 agents against 20", 10, partial(add, 200), partial(add, 20))
