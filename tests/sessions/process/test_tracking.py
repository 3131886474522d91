"""Stopping an agent finds all of its processes, and nobody else's."""

import shutil

import pytest
from helpers import configure, eventually, is_alive, need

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
