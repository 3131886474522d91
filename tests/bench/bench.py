"""Times agenthome against plain git, in turns and as whole processes.

    python tests/bench/bench.py [--rounds N] [--dir FOLDER] [GROUP]...

It uses the `agenthome` beside the Python that runs it. Each row is the median of the rounds'
ratios, with the lowest and the highest. Before each timing the disk is synced, and any deletion
in the background has ended.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import termios
import threading
import time
from functools import partial
from pathlib import Path

import checkpoint_cost
import everyday
import guard_cost
import psutil
from timing import (
    AGENTHOME,
    WORK,
    add_lease,
    compare,
    configure,
    deliver,
    make_repo,
    make_team,
    refresh,
    report,
    report_figure,
    run,
    settle,
    timed,
    timed_call,
    total,
)

from agenthome import Team

# Runs the CLI and reports this process's own peak memory, apart from git's.
MEASURED = """
import resource, sys
from agenthome.cli.main import run
with open(sys.argv.pop(1), "w") as peak:
    try:
        sys.exit(run(sys.argv[1:]))
    finally:
        peak.write(str(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss))
"""


def provision(rounds):
    repo = make_repo("provision", 20_000)
    team, plain = Team.open(repo), repo.with_name("plain")

    def git_add():
        return timed(repo, "git", "worktree", "add", "-q", "-b", "plain", plain)

    def git_remove(*flags):
        seconds = timed(repo, "git", "worktree", "remove", *flags, plain)
        run(repo, "git", "branch", "-qD", "plain")
        return seconds

    def clear():
        team.retire("ana")
        git_remove()

    def add():
        return timed(repo, AGENTHOME, "team", "add", "ana")

    def from_spare(adding, moved=False):
        team.fill_spares(1)
        if moved:
            edit(repo)
            run(repo, "git", "commit", "-qam", "on")
        return adding()

    def retire(*flags):
        prepare(team.add("ana").worktree, flags)
        return timed(repo, AGENTHOME, "team", "retire", "ana", *flags)

    def remove(*flags):
        git_add()
        prepare(plain, flags)
        return git_remove(*flags)

    def retire_at_once():
        team.add("ana")
        return timed(repo, AGENTHOME, "team", "retire", "ana")

    def remove_at_once():
        git_add()
        return git_remove()

    def prepare(worktree, with_edits):
        refresh(worktree)
        if with_edits:
            edit(worktree)

    def api():
        return timed_call(lambda: team.add("ana"))

    for work, target, ours in (
        ("add", 0.9, add),
        ("add from a spare, main moved on", 0.4, lambda: from_spare(add, moved=True)),
        ("add from a spare, Python API", 0.15, lambda: from_spare(api)),
    ):
        compare(rounds, work, target, ours, git_add, clear)
    compare(rounds, "retire, straight after the add", 0.3, retire_at_once, remove_at_once)
    compare(rounds, "retire, clean", 0.5, retire, remove)
    compare(rounds, "retire, five edits", 0.5, lambda: retire("--force"), lambda: remove("--force"))


def edit(worktree):
    for number in range(5):
        (worktree / f"d0/f{number}").write_text(str(time.time()))


def reading(rounds):
    repo = make_team("reading", 50, 2_000)

    def cli(*words):
        return lambda: timed(repo, AGENTHOME, *words)

    def python():
        return timed(repo, sys.executable, "-c", "pass")

    compare(rounds * 5, "`--help`", 8, cli("--help"), python)
    compare(rounds, "`conflicts`", 3, cli("conflicts"), cli("status"))
    compare(rounds * 5, "`team path`", 8, cli("team", "path", "a7"), python)
    Team.open(repo).init_lease()
    run(repo, "sh", "-c", "git add agent-lease.json && git commit -qm lease")
    home = repo.with_name(f"{repo.name}-agents") / "a7"
    settings = json.loads((home / ".claude/settings.json").read_text())
    command = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"]
    call = json.dumps({"cwd": str(home), "tool_input": {"file_path": "worktree/d0/f1"}}).encode()
    compare(
        rounds * 5, "write hook", 5, lambda: timed(home, "sh", "-c", command, input=call), python
    )


def measured(repo, peaks, *words):
    seconds = timed(repo, sys.executable, "-c", MEASURED, Path.cwd() / "peak", *words)
    peaks.append(int(Path("peak").read_text()) / (1e6 if sys.platform == "darwin" else 1e3))
    return seconds


def scale(rounds, repos, what, commands):
    """`commands` are run in order on the small repo and the large, in each round."""
    peaks, times = [], {label: [] for label in commands}
    for _ in range(rounds):
        for label, words in commands.items():
            small, large = (measured(repo, peaks, *words) for repo in repos)
            times[label].append((large, small))
    for label, pairs in times.items():
        report(f"{label}, {what}", 12, pairs)
    report_figure(f"peak memory, {what}", f"{max(peaks):.0f} MB", "150 MB")


def more_agents(rounds):
    repos = make_team("fifty", 50, 1_000), make_team("five-hundred", 500, 1_000)
    commands = {"`status`": ("status",), "`conflicts`": ("conflicts",)}
    commands |= {"add": ("team", "add", "ana"), "retire": ("team", "retire", "ana")}
    scale(rounds, repos, "500 agents against 50", commands)


def more_files(rounds):
    repos = make_repo("small", 20_000), make_repo("large", 200_000)
    commands = {"add": ("team", "add", "ana"), "retire": ("team", "retire", "ana")}
    scale(min(rounds, 3), repos, "200,000 files against 20,000", commands)


def ignored_files(rounds):
    """They are not in a cache such as `node_modules`, so each one is saved."""
    repo, peaks = make_repo("ignored", 100), []
    (repo / ".git/info/exclude").write_text("build/\n")
    build = Team.open(repo).add("ana").worktree / "build"
    for number in range(100_000):
        (build / f"d{number // 100}").mkdir(parents=True, exist_ok=True)
        (build / f"d{number // 100}/f{number}.o").write_text(str(number))
    for verb in ("retire", "restore"):
        seconds = measured(repo, peaks, "team", verb, "ana").wall
        work = f"peak memory, {verb} with 100,000 ignored files, in {seconds:.0f} s"
        report_figure(work, f"{peaks[-1]:.0f} MB", "150 MB")


def git_processes(rounds):
    """Git's own trace counts them, so those that git or a hook starts count too."""
    repo = make_repo("processes", 2_000)
    add_lease(repo, ["ana", "bob"])
    deliver(Team.open(repo), ["ana", "bob"])
    for name, kind in (("ana", "a fast-forward"), ("bob", "a merge")):
        trace = Path(f"{name}.trace").resolve()
        run(repo, AGENTHOME, "land", name, env=os.environ | {"GIT_TRACE2_EVENT": str(trace)})
        started = trace.read_text().count('"event":"start"')
        report_figure(f"git processes in one land, {kind}", started, 35)


def landing(rounds):
    def delivered():
        repo = make_repo(f"landing-{time.time_ns()}", 2_000)
        team, names = configure(repo, "land.check = 'sleep 2'"), [f"a{n}" for n in range(16)]
        deliver(team, names)
        return repo, names

    def together():
        repo, names = delivered()
        return timed(repo, AGENTHOME, "land", *names, stderr=subprocess.DEVNULL)

    def one_by_one():
        repo, names = delivered()
        return total(timed(repo, AGENTHOME, "land", name) for name in names)

    compare(min(rounds, 3), "land 16 agents together", 0.25, together, one_by_one)


def make_backlog(tasks, work):
    repo = make_repo(f"backlog-{time.time_ns()}", 100)
    command = json.dumps(["sh", "-ec", work])
    team = configure(
        repo, f"runtime = 's'\nruntimes.s = {{command = {command}, start_in = 'worktree'}}"
    )
    Path("tasks.toml").write_text("".join(f"[[task]]\ngoal = 'Task {n}'\n" for n in range(tasks)))
    team.import_tasks(Path("tasks.toml").resolve())
    return repo, team


def more_tasks(rounds):
    def work_through(tasks):
        repo, _ = make_backlog(tasks, WORK)
        return timed(repo, AGENTHOME, "run", "--workers", 4, stderr=subprocess.DEVNULL)

    large, small = partial(work_through, 500), partial(work_through, 50)
    compare(1, "`run`, 500 tasks against 50", 12, large, small)


def share_of_a_core(repo, seconds, is_ready, *args):
    """With its children. On a terminal, since drawing is part of the cost."""
    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (50, 160))
    threading.Thread(
        target=lambda: all(iter(lambda: os.read(screen, 4096), b"")), daemon=True
    ).start()
    streams, env = dict.fromkeys(("stdin", "stdout", "stderr"), terminal), {"TERM": "xterm"}
    with psutil.Popen([AGENTHOME, *args], cwd=repo, env=os.environ | env, **streams) as child:
        while not is_ready():
            time.sleep(1)
        time.sleep(5)
        before = sum(child.cpu_times()[:4])
        time.sleep(seconds)
        share = (sum(child.cpu_times()[:4]) - before) / seconds
        assert child.poll() is None
        child.kill()
    return share


def waiting(rounds):
    repo, team = make_backlog(500, "exec sleep 600")

    def is_ready():
        return sum(agent.running for agent in team.agents()) >= 4

    share = share_of_a_core(repo, 60, is_ready, "run", "--workers", "4")
    team.down()
    report_figure("a waiting run, share of a core", f"{share:.2%}", "1%")


def dashboard(rounds):
    """Ten minutes, so that the slow sweeps for uncommitted edits are counted."""
    repo = make_repo("dashboard", 2000)
    (repo / "agenthome.toml").write_text('runtimes.idle.command = ["sh", "-c", "exec sleep 900"]')
    team = Team.open(repo)
    team.trust()
    for agent in team.add_many([f"a{number}=idle" for number in range(50)]):
        team.assign(agent.name, "Wait")
        (agent.worktree / agent.name).write_text("work")
        run(agent.worktree, "sh", "-c", "git add . && git commit -qm Work")
    refresh(*(agent.worktree for agent in team.agents()))
    team.up()
    share = share_of_a_core(repo, 600, lambda: True, "dashboard")
    team.down()
    report_figure("the dashboard with 50 idle agents, share of a core", f"{share:.2%}", "2%")


def unreliable_workers(rounds):
    sys.path.append(str(Path(__file__).resolve().parents[1] / "support"))
    import long_run

    os.environ["PATH"] = f"{Path(AGENTHOME).parent}{os.pathsep}{os.environ['PATH']}"
    starts = long_run.starts_per_landed_task(make_repo("long", 100), Path.cwd())
    report_figure("200 tasks and 20 kills, worker starts per landed task", f"{starts:.2f}")


GROUPS = {
    "status": everyday.status,
    "new": everyday.new,
    "land": everyday.land,
    "many": everyday.many_agents,
    "guard": guard_cost.measure,
    "provision": provision,
    "reading": reading,
    "agents": more_agents,
    "files": more_files,
    "memory": ignored_files,
    "processes": git_processes,
    "landing": landing,
    "tasks": more_tasks,
    "unreliable": unreliable_workers,
    "waiting": waiting,
    "dashboard": dashboard,
    "checkpoints": checkpoint_cost.taking,
    "idle": checkpoint_cost.idle,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join(GROUPS))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--dir", help="a folder on the disk to measure; it needs 10 GB")
    options = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    print("| work | ours | baseline | ratio (range) | in CPU | target |\n" + "| --- " * 6 + "|")
    for name in options.groups or GROUPS:
        with tempfile.TemporaryDirectory(dir=options.dir) as folder:
            os.chdir(folder)
            os.environ.update(HOME=os.getcwd(), GIT_CONFIG_NOSYSTEM="1", TMUX_TMPDIR=os.getcwd())
            os.environ.pop("TMUX", None)
            Path(".gitconfig").write_text(
                "[user]\nname = B\nemail = b@example.com\n[gc]\nauto = 0\n"
            )
            GROUPS[name](options.rounds)
            settle()
            os.chdir(os.sep)


if __name__ == "__main__":
    main()
