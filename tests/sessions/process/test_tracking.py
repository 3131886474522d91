"""Stopping an agent finds all of its processes, and nobody else's."""

import shutil
import sys

import pytest
from helpers import configure, eventually, is_alive, lacking, need, run

from agenthome import Team
from agenthome.project import locate
from agenthome.project.context import Context
from agenthome.sessions import launch, window
from agenthome.sessions.runtimes.base import LaunchMode


def start_at_once(repo):
    """Start ana without the second that `team up` waits for an early failure."""
    agent = Context(locate.locate(repo)).agent("ana")
    window.start(agent, launch.prepare(agent, LaunchMode()))
    eventually(lambda: window.session(agent).runtime)


@pytest.mark.parametrize(("first", "home"), [("down", None), ("doctor", "outside")])
def test_a_copy_of_the_repo_stops_none_of_the_originals_processes(
    team, repo, tmp_path, home, first
):
    need("tmux")
    configure(repo, f"[hooks]\nsetup = 'sleep 600 & echo $! > {tmp_path}/daemon'")
    team.add("ana", runtime="shell", home=home and tmp_path / home)
    start_at_once(repo)
    daemon = int((tmp_path / "daemon").read_text())
    copy = Team.open(shutil.copytree(repo, tmp_path / "copy", symlinks=True))
    copy.down() if first == "down" else copy.doctor(fix=True)
    assert not copy.agents()[0].running
    copy.retire_all(force=True)
    assert team.agents()[0].running and is_alive(daemon)
    team.retire("ana", force=True)
    assert not is_alive(daemon)


def test_an_agent_is_still_stopped_after_the_repo_has_moved(team, repo, tmp_path):
    need("tmux")
    team.add("ana", runtime="shell")
    start_at_once(repo)
    moved = Team.open(repo.rename(tmp_path / "moved"))
    (repo / ".git/agenthome/state").mkdir(parents=True, exist_ok=True)  # As its supervisor may.
    moved.doctor(fix=True)
    assert [(agent.steps, agent.running) for agent in moved.down()] == [
        (("stop the agent",), False)
    ]


def test_a_daemon_whose_environment_cannot_be_seen_is_stopped(team, repo, tmp_path):
    configure(repo, f"[hooks]\nsetup = 'env -i /bin/sleep 600 & echo $! > {tmp_path}/daemon'")
    team.add("ana")
    team.retire("ana")
    assert not is_alive(int((tmp_path / "daemon").read_text()))


# A step of the clock shows in /proc as another time of boot. This makes one before each reading.
WHILE_THE_CLOCK_STEPS = """
import os, subprocess, sys, psutil
from pathlib import Path
from agenthome.project.site import ProcessId
from agenthome.sessions.process import tracking

# Stopping a process stops its whole session, so it must not be in ours.
child, booted = subprocess.Popen(["sleep", "60"], start_new_session=True), psutil.boot_time()
boot_id = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
started = psutil.Process(child.pid).create_time() - booted
from_earlier_release = ProcessId(child.pid, f"{boot_id} {started:.2f}")
held = psutil.Process(child.pid)

Path("stat").write_text(f"btime {booted:.0f}")
subprocess.run(["mount", "--bind", "stat", "/proc/stat"], check=True)
steps = iter(range(int(booted) + 3600, 0, -1000))

def step(event, arguments):
    if event == "open" and arguments[0] == "/proc/stat":
        Path("stat").write_text(f"btime {next(steps)}")

sys.addaudithook(step)
try:
    assert psutil.boot_time() == booted + 3600
    assert tracking.is_alive(from_earlier_release) and held.is_running()
    assert not tracking.is_alive(ProcessId(child.pid, f"{boot_id} {started + 0.01:.2f}"))
    tracking.terminate("no-such-mark", Path.cwd(), [from_earlier_release])
    assert child.poll() is not None
finally:
    child.kill()
"""


def test_a_process_is_still_known_after_the_clock_has_stepped(tmp_path):
    need("unshare")
    private = ("unshare", "--map-root-user", "--mount")
    if run(tmp_path, *private, "true", status=None).returncode:
        lacking("this user cannot make a mount namespace")
    run(tmp_path, *private, sys.executable, "-c", WHILE_THE_CLOCK_STEPS)
