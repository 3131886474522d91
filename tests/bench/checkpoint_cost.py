"""What checkpoints cost: taking one, and the supervisors of agents that do nothing."""

import sys
import time
from functools import partial
from itertools import count

import psutil
from timing import compare, configure, make_repo, refresh, report_figure, timed, timed_call

from agenthome import Team
from agenthome.project import locate
from agenthome.project.context import Context
from agenthome.saving.checkpoints import hook, take
from agenthome.sessions import window


def taking(rounds):
    repo = make_repo("checkpoints", 20_000)
    Team.open(repo).add("ana")
    agent, edits = Context(locate.locate(repo)).agent("ana"), count()
    refresh(agent.worktree)

    def edit():
        for number in range(10):
            with (agent.worktree / f"d{number}/f{100 * number}").open("a") as file:
                file.write(f" {next(edits)}")

    status = partial(timed, agent.worktree, "git", "status")
    in_supervisor = partial(timed_call, partial(take.take, agent, "timer"))
    as_hook = partial(
        timed, repo, sys.executable, "-EP", "-m", hook.__name__, agent.worktree, "ana"
    )
    edit()
    in_supervisor()
    compare(rounds * 10, "a checkpoint, by a supervisor", 1.5, in_supervisor, status, edit)
    compare(rounds * 10, "the same, by a hook", 1.5, as_hook, status, edit)
    compare(rounds * 10, "a hook that finds no change", "", as_hook, status)


def idle(rounds, files=20_000, seconds=900):
    """Long enough for each supervisor to look at its worktree. Their git is counted too."""
    repo = make_repo("idle", files)
    team = configure(repo, 'runtimes.idle.command = ["sh", "-c", "exec sleep 3600"]')
    for agent in team.add_many([f"a{number}=idle" for number in range(50)]):
        (agent.worktree / agent.name).write_text("work")
    refresh(*(agent.worktree for agent in team.agents()))
    team.up()
    try:
        time.sleep(60)
        sessions = map(window.session, Context(locate.locate(repo)).agents())
        supervisors = [psutil.Process(session.supervisor.pid) for session in sessions]
        before = _seconds_used(supervisors)
        time.sleep(seconds)
        share = (_seconds_used(supervisors) - before) / seconds
    finally:
        team.down()
    report_figure("50 idle agents' supervisors, share of a core", f"{share:.2%}", "2%")


def _seconds_used(processes):
    return sum(sum(process.cpu_times()[:4]) for process in processes)
