import os
import random
import signal
import subprocess
import sys
import time
from contextlib import suppress
from itertools import count

import pytest
from helpers import (
    assert_only,
    cli,
    commit,
    configure,
    eventually,
    git,
    killed_at,
    lacking,
    make_repo,
    process,
    raises,
    run,
    sh,
    snapshot,
    victim,
    write,
)

from agenthome import AgenthomeError, Team

PLANT = """
echo staged > src/app.py; git add src; echo later > src/app.py; echo new > new; echo KEY=1 > .env
git switch -q --detach; git commit -q --allow-empty --only -m loose; git switch -q cora
echo notes > ../reports/a.md
"""
OPERATIONS = {
    "add": ("add", "cora"),
    "retire": ("retire", "cora", "force"),
    "restore": ("restore", "cora"),
}


def converges(repo, operation, source, interrupt):
    """Take one agent through its life, with `interrupt` as the first try at `operation`."""
    team, happened = Team.open(repo), None

    def do(name, finish):
        nonlocal happened
        if name == operation:
            happened = interrupt(*OPERATIONS[name])
            for agent in team.agents():
                assert agent.state in ("incomplete", "ready")
                assert agent.state == "incomplete" or team.doctor().ok
        return finish()

    team.fill_spares(int(source == "spare"))
    cora = do("add", lambda: team.add("cora", "coordinator"))
    assert_only(repo, "cora")
    assert git(cora.worktree, "status", "--porcelain", "--ignored") == ""
    sh(cora.worktree, PLANT)
    planted = snapshot(cora)
    do("retire", lambda: team.retire("cora", force=True))
    assert_only(repo)
    if operation != "add":
        do("restore", lambda: team.restore("cora"))
        assert snapshot(cora) == planted
        assert_only(repo, "cora")
        team.retire("cora", force=True)
    return happened


@pytest.mark.git_facing
@pytest.mark.parametrize("operation", OPERATIONS)
def test_a_kill_at_every_step(repo, source, operation):
    for boundary in count(1):

        def interrupt(*words, boundary=boundary):
            killed = killed_at(repo, boundary, *words)
            if killed and boundary > 1:
                assert [agent.state for agent in Team.open(repo).agents()] == ["incomplete"]
            return killed

        if not converges(repo, operation, source, interrupt):
            break
    assert boundary > 10


def signalled_after(repo, delay, send):
    def interrupt(*words):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "start_new_session": True}
        with process(*victim(repo, 0, *words), **options) as child:
            child.stdout.readline()
            started = time.monotonic()
            with suppress(subprocess.TimeoutExpired):
                child.wait(delay)
                return None if delay < 60 else time.monotonic() - started
            send(child.pid)
            child.wait()
            return True

    return interrupt


@pytest.mark.parametrize("operation", OPERATIONS)
def test_kills_at_50_random_moments(repo, source, operation):
    """Half of the 50 are with spares. The kill is of us alone, or of our git children too."""
    commit(repo, {f"many/{number}": str(number) for number in range(100)})
    span = converges(repo, operation, source, signalled_after(repo, 60, None))
    chance = random.Random(f"{operation} {source}")
    senders = [lambda pid: os.kill(pid, signal.SIGKILL), lambda pid: os.killpg(pid, signal.SIGKILL)]
    kills = 0
    while kills < 25:
        interrupt = signalled_after(repo, chance.uniform(0, span), chance.choice(senders))
        kills += bool(converges(repo, operation, source, interrupt))


@pytest.mark.parametrize("operation", OPERATIONS)
@pytest.mark.parametrize("delay", [0.02, 0.06])
def test_ctrl_c(repo, operation, delay):
    interrupt = signalled_after(repo, delay, lambda pid: os.killpg(pid, signal.SIGINT))
    converges(repo, operation, "checkout", interrupt)
    assert_only(repo)


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if run(
        disk.parent, "mount", "-t", "tmpfs", "-o", "size=8m", "none", disk, status=None
    ).returncode:
        lacking("mounting a small filesystem needs root")
    yield disk
    run(disk.parent, "umount", "--lazy", disk)


@pytest.mark.parametrize("operation", OPERATIONS)
def test_a_disk_that_fills_at_each_step(small_disk, source, operation):
    repo, ballast = make_repo(small_disk / "project"), small_disk / "ballast"
    failures = []
    for step, spare_pages in ((step, pages) for step in range(6) for pages in (0, 3)):

        def interrupt(method, name, *flags, step=step, spare_pages=spare_pages):
            steps = count(1)

            def fill(event=None):
                if event is None or (event.kind == "step" and next(steps) == step):
                    sh(small_disk, "cat /dev/zero > ballast", status="fails")
                    os.truncate(ballast, ballast.stat().st_size - 4096 * spare_pages)

            if step == 0:
                fill()
            arguments = [name, "coordinator"] if method == "add" else [name]
            try:
                getattr(Team.open(repo, progress=fill), method)(
                    *arguments, **dict.fromkeys(flags, True)
                )
            except AgenthomeError as error:
                failures.append(error.exit_code)
            ballast.unlink(missing_ok=True)

        converges(repo, operation, source, interrupt)
    assert len(failures) >= 5 and set(failures) == {4}


@pytest.mark.git_facing
def test_a_rerun_waits_for_a_git_that_outlived_its_parent(team, repo, tmp_path):
    commit(repo, {".gitattributes": "README.md filter=slow\n"})
    waiting, gate = tmp_path / "waiting", tmp_path / "gate"
    smudge = (
        f"touch {waiting}; for _ in $(seq 600); do [ -e {gate} ] && break; sleep 0.1; done; cat"
    )
    git(repo, "config", "filter.slow.smudge", smudge)
    configure(repo, "lock_timeout = 3")
    with process(sys.executable, "-m", "agenthome", "team", "add", "ana", cwd=repo) as child:
        eventually(waiting.exists)
    assert [agent.state for agent in team.agents()] == ["incomplete"]
    done = cli(repo, "team", "add", "ana", status=3)
    assert f"waiting for process {child.pid} (adding ana)" in done.stderr.splitlines()[0]
    gate.touch()
    assert git(team.add("ana").worktree, "status", "--porcelain") == ""
    assert_only(repo, "ana")


def test_one_operation_does_not_start_inside_another(team, repo, ana):
    assert killed_at(repo, 4, "retire", "ana")
    for other in (team.add, team.restore, team.verify):
        with raises(3, "unfinished", "team retire ana"):
            other("ana")


def test_work_done_after_a_killed_retire_is_saved(team, repo, ana):
    assert killed_at(repo, 4, "retire", "ana")
    write(ana.worktree, {"since": "x"})
    team.retire("ana")
    assert (team.restore("ana").worktree / "since").exists()


@pytest.mark.parametrize("operation", ["add", "restore"])
def test_half_an_agent_can_be_retired_and_hides_no_whole_one(team, repo, operation):
    sh(team.add("cora", "coordinator").worktree, "echo whole > mine")
    team.retire("cora", force=True)
    for boundary in range(2, 9):
        assert killed_at(repo, boundary, operation, "cora")
        team.retire("cora")
        assert_only(repo)
    assert (team.restore("cora").worktree / "mine").read_text() == "whole\n"
