"""Where the time goes in the rows that miss their targets. Each part has its row's baseline."""

import os
import shutil
import sys
from functools import partial
from pathlib import Path

from guard_cost import Worktree, status, status_that_writes
from timing import AGENTHOME, STATUS_LOOP, compare, make_repo, make_team, run, timed

from agenthome import Team

TYPER = (sys.executable, "-c", "import gc, os; gc.disable(); import typer; os._exit(0)")
STATUS_AT_ONCE = "ls -d $PWD-agents/*/worktree | xargs -P 4 -I W git -C W status --porcelain"


def script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path.parent.resolve()


def of_status(rounds):
    plain = Worktree(make_repo("status", 2_000))
    wrapper = script(Path("wrapper/git"), f'exec {shutil.which("git")} "$@"')
    hooks = script(Path("hooks/post-index-change"), "")
    variables = {
        "PATH": f"{wrapper}{os.pathsep}{os.environ['PATH']}",
        "GIT_CONFIG_PARAMETERS": f"'core.hooksPath'='{hooks}'",
    }
    least = Worktree(plain.path, os.environ | variables)
    for work, action in (
        ("`git status`: a wrapper that only runs git", status),
        ("`git status` that rewrites the index: that, and an empty hook", status_that_writes),
    ):
        compare(rounds * 10, work, "", partial(action, least), partial(action, plain))


def of_list(rounds):
    fifty, one = make_team("fifty", 50, 2_000), make_team("one", 1, 2)
    loop = partial(timed, fifty, "sh", "-c", STATUS_LOOP)
    for work, part in (
        ("the 50 statuses alone, four at a time", (fifty, "sh", "-c", STATUS_AT_ONCE)),
        ("starting Python and importing typer", (one, *TYPER)),
        ("the whole command, with one agent and two files", (one, AGENTHOME, "team", "list")),
    ):
        compare(rounds * 5, f"`team list`: {work}", "", partial(timed, *part), loop)


def of_spare(rounds):
    large, tiny = make_repo("large", 20_000), make_repo("tiny", 2)
    team, plain = Team.open(tiny), large.with_name("plain")

    def git_add():
        seconds = timed(large, "git", "worktree", "add", "-q", "--detach", plain)
        run(large, "git", "worktree", "remove", plain)
        return seconds

    def from_spare():
        team.fill_spares(1)
        seconds = timed(tiny, AGENTHOME, "team", "add", "ana")
        team.retire("ana")
        return seconds

    search = ("find", *large.glob("d*"), "-cnewer", large / ".git/index")
    for work, part in (
        ("the whole command, with two files", from_spare),
        ("checking that no file was touched", partial(timed, large, *search)),
    ):
        compare(rounds, f"add from a spare: {work}", "", part, git_add)


def measure(rounds):
    for profile in (of_status, of_list, of_spare):
        profile(rounds)
