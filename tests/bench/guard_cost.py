"""What the guard adds to the git commands that an agent runs all day."""

import os
import shutil
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from timing import add_lease, compare, make_repo, refresh, run, timed

from agenthome import Team
from agenthome.guard.generated_files import HOOKS

# The least that any guard of refs could cost.
THREE_LINES = """#!/bin/sh
[ "$1" = prepared ] || exit 0
while read -r old new ref; do [ "$ref" != refs/heads/main ] || exit 1; done
"""
# Git 2.54 and later also call the guard from config. An older git ignores these.
EMPTY_CONFIG_HOOKS = (
    "'hook.a.event'='pre-commit' 'hook.a.event'='reference-transaction' 'hook.a.command'=': #'"
)


@dataclass(frozen=True)
class Worktree:
    path: Path
    env: dict | None = None

    def git(self, *args):
        run(self.path, "git", *args, env=self.env)

    def timed(self, *args):
        return timed(self.path, "git", *args, env=self.env)


def commit(worktree):
    (worktree.path / "d0/f0").write_text(str(time.time()))
    worktree.git("add", "d0/f0")
    return worktree.timed("commit", "-qm", "Work")


def status(worktree):
    return worktree.timed("status")


def status_that_writes(worktree):
    """Git rewrites the index to record the file's new time, and that runs a hook."""
    os.utime(worktree.path / "d1/f100", (0, time.time_ns() % 10**9))
    return worktree.timed("status")


def fetch(remote, worktree):
    refs = f"refs/remotes/{time.time_ns()}"
    return worktree.timed("fetch", "-q", remote, f"refs/heads/b*:{refs}/*")


def rebase(worktree):
    worktree.git("reset", "-q", "--hard", "long")
    return worktree.timed("rebase", "-q", "main")


def make_remote(repo):
    remote = repo.with_suffix(".git")
    run(".", "git", "clone", "-q", "--bare", repo, remote)
    branches = "".join(f"create refs/heads/b{number} main\n" for number in range(300))
    run(remote, "git", "update-ref", "--stdin", input=branches.encode())
    return remote


def make_long_branch(repo):
    """`long` has 200 commits, and main has moved on since."""
    header = "commit refs/heads/long\ncommitter B <b@example.com> 0 +0000\ndata 1\nW\n"
    changes = [f"M 644 inline d2/f{200 + n % 100}\ndata 3\n{n:03}\n" for n in range(200)]
    stream = "reset refs/heads/long\nfrom refs/heads/main\n" + header + header.join(changes)
    run(repo, "git", "fast-import", "--quiet", input=stream.encode())
    run(repo, "git", "commit", "-q", "--allow-empty", "-m", "On")


def make_worktrees(repo):
    """A plain worktree, and an agent's as the agent and as a person use it."""
    plain = repo.with_suffix(".plain")
    run(repo, "git", "worktree", "add", "-q", "-b", "plain", plain)
    team = Team.open(repo)
    own = team.add("ana").worktree
    refresh(plain, own)
    as_agent = Worktree(own, team.command("ana", ["git"]).env)
    return Worktree(plain), {"by the agent": as_agent, "by a person": Worktree(own)}


def folder_of_programs(name, programs):
    folder = Path(name).resolve()
    folder.mkdir(exist_ok=True)
    for program, text in programs.items():
        (folder / program).write_text(text)
        (folder / program).chmod(0o755)
    return folder


def with_three_line_hook(plain):
    hooks = folder_of_programs("three-lines", {"reference-transaction": THREE_LINES})
    setting = {"GIT_CONFIG_PARAMETERS": f"'core.hooksPath'='{hooks}'"}
    return Worktree(plain.path, os.environ | setting)


def with_empty_guard(plain, settings=""):
    """The guard's processes, with nothing in them."""
    hooks = folder_of_programs("empty-hooks", dict.fromkeys(HOOKS, "#!/bin/sh\n"))
    only_runs_git = f'#!/bin/sh\nexec {shutil.which("git")} "$@"\n'
    wrapper = folder_of_programs("empty-wrapper", {"git": only_runs_git})
    variables = {
        "PATH": f"{wrapper}{os.pathsep}{os.environ['PATH']}",
        "GIT_CONFIG_PARAMETERS": f"'core.hooksPath'='{hooks}' {settings}".strip(),
    }
    return Worktree(plain.path, os.environ | variables)


def measure(rounds):
    def rows(rounds, work, target, action, baseline):
        for who, ours in guarded.items():
            compare(
                rounds, f"{work}, {who}", target, partial(action, ours), partial(action, baseline)
            )

    repo = make_repo("guard", 2_000)
    make_long_branch(repo)
    plain, guarded = make_worktrees(repo)
    hooked = with_three_line_hook(plain)
    rows(rounds * 10, "`git status`", 1.2, status, plain)
    rows(rounds * 10, "`git status` that rewrites the index", 1.2, status_that_writes, plain)
    rows(rounds * 10, "commit, no lease", 3, commit, plain)
    add_lease(repo, ["d0/", "d2/*"])
    rows(rounds * 10, "commit under a lease", 2.5, commit, plain)
    for work, floor in (
        ("commit, with an empty wrapper and empty hooks", with_empty_guard(plain)),
        ("commit, with empty hooks in config too", with_empty_guard(plain, EMPTY_CONFIG_HOOKS)),
    ):
        compare(rounds * 10, work, "", partial(commit, floor), partial(commit, plain))
    rows(rounds, "rebase of 200 commits", 2, rebase, hooked)
    rows(rounds, "fetch of 300 refs", 1.5, partial(fetch, make_remote(repo)), hooked)
