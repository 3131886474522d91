import os
import random
import signal
import sys
import time
from collections import Counter
from contextlib import suppress
from functools import partial
from itertools import count, cycle, product

import pytest
from helpers import (
    assert_only,
    cli_process,
    commit,
    configure,
    eventually,
    git,
    make_repo,
    process,
    raises,
    run,
    sh,
    slow_filter,
    snapshot,
    tree,
    write,
)
from victim import INTERRUPTED, begun, call, killed_at

from agenthome import AgenthomeError, Team

PLANT = """
echo staged > src/app.py; git add src; echo later > src/app.py; echo new > new; echo KEY=1 > .env
git switch -q --detach; git commit -q --allow-empty --only -m loose; git switch -q cora
echo notes > ../reports/a.md
"""
OPERATIONS = ("add", "retire", "restore")


def converges(repo, interrupt, spares=0):
    """Take one agent through its life, with `interrupt` as the first try at each operation."""
    team = Team.open(repo)

    def try_first(*words):
        interrupt(*words)
        for agent in team.agents():
            assert agent.state == "incomplete" or (agent.state == "ready" and team.doctor().ok)

    team.fill_spares(spares)
    try_first("add", "cora")
    cora = team.add("cora", "coordinator")
    assert_only(repo, "cora")
    assert git(cora.worktree, "status", "--porcelain", "--ignored") == ""
    sh(cora.worktree, PLANT)
    planted = snapshot(cora)

    try_first("retire", "cora", "force")
    team.retire("cora", force=True)
    assert_only(repo)

    try_first("restore", "cora")
    team.restore("cora")
    assert snapshot(cora) == planted
    assert_only(repo, "cora")
    team.retire("cora", force=True)


@pytest.mark.slow
def test_a_kill_at_every_step(repo):
    boundaries, finished = Counter(), set()

    def interrupt(operation, *words):
        if operation in finished:
            return
        boundaries[operation] += 1
        if not killed_at(repo, boundaries[operation], operation, *words):
            finished.add(operation)
        elif boundaries[operation] > 1:
            assert [agent.state for agent in Team.open(repo).agents()] == ["incomplete"]

    while len(finished) < len(OPERATIONS):
        converges(repo, interrupt)
    assert min(boundaries.values()) > 10


@pytest.mark.slow
def test_a_kill_at_every_step_of_an_add_from_a_spare(team, repo):
    for boundary in count(1):
        team.fill_spares(1)
        killed = killed_at(repo, boundary, "add", "cora")
        cora = team.add("cora", "coordinator")
        assert git(cora.worktree, "status", "--porcelain", "--ignored") == ""
        assert_only(repo, "cora")
        team.retire("cora")
        if not killed:
            break
    assert boundary > 10


@pytest.mark.slow
def test_a_kill_at_every_step_of_a_reset(team, repo, ana):
    fresh = tree(ana.worktree)
    for boundary in count(1):
        tip = commit(ana.worktree, {"src/app.py": f"commit {boundary}"})
        write(ana.worktree, {"README.md": f"edit {boundary}.", "new": f"file {boundary}."})
        killed = killed_at(repo, boundary, "reset_lease", "ana")
        team.reset_lease("ana")
        assert tree(ana.worktree) == fresh
        assert git(repo, "rev-parse", "ana") == git(repo, "rev-parse", "main")
        assert git(repo, "for-each-ref", "--contains", tip, "refs/agenthome/archives")
        for text in (f"edit {boundary}.", f"file {boundary}."):
            run(repo, "grep", "-rqF", text, ".git/agenthome/archives")
        if not killed:
            break
    assert boundary > 8
    assert_only(repo, "ana")


def signal_at_random(repo, number, senders, times):
    """Go on until the signal has cut each operation short that many times."""
    chance, hits, spares = random.Random(number), Counter(), cycle([0, 1])
    spans = dict.fromkeys(OPERATIONS)

    def interrupt(operation, *words):
        with begun(repo, operation, *words) as child:
            started, span = time.monotonic(), spans[operation]
            child.join(span and chance.uniform(0, span))
            spans[operation] = span or time.monotonic() - started  # The first run is timed.
            if child.is_alive():
                with suppress(ProcessLookupError):
                    chance.choice(senders)(child.pid, number)
                child.join()
        hits[operation] += child.exitcode in (-number, INTERRUPTED)

    commit(repo, {f"many/{n}": str(n) for n in range(100)})
    while min(hits[operation] for operation in OPERATIONS) < times:
        converges(repo, interrupt, next(spares))
    assert_only(repo)


@pytest.mark.slow
def test_kills_at_50_random_moments(repo):
    """The kill is of us alone, or of our git children too."""
    signal_at_random(repo, signal.SIGKILL, [os.kill, os.killpg], 17)


@pytest.mark.slow
def test_ctrl_c(repo):
    signal_at_random(repo, signal.SIGINT, [os.killpg], 3)


@pytest.mark.slow
def test_a_disk_that_fills_at_each_step(small_disk):
    repo, ballast = make_repo(small_disk / "project"), small_disk / "ballast"
    failures = {operation: [] for operation in OPERATIONS}

    def interrupt(step, free_pages, operation, *words):
        steps = count(1)

        def fill(event=None):
            if event is None or (event.kind == "step" and next(steps) == step):
                sh(small_disk, "cat /dev/zero > ballast", status="fails")
                os.truncate(ballast, ballast.stat().st_size - 4096 * free_pages)

        if step == 0:
            fill()
        team = Team.open(repo, progress=fill)
        try:
            call(team, operation, *words)
        except AgenthomeError as error:
            failures[operation].append(error.exit_code)
        ballast.unlink(missing_ok=True)

    for step, free_pages in product(range(7), (0, 3)):
        converges(repo, partial(interrupt, step, free_pages), spares=(step + free_pages) % 2)
    assert all(len(codes) >= 5 and set(codes) == {4} for codes in failures.values())


@pytest.mark.slow
def test_a_rerun_waits_for_a_git_that_outlived_its_parent(team, repo, tmp_path):
    commit(repo, {".gitattributes": "README.md filter=slow\n"})
    waiting, gate = slow_filter(repo, tmp_path)
    configure(repo, "lock_timeout = 3")
    with process(sys.executable, "-m", "agenthome", "team", "add", "ana", cwd=repo) as child:
        eventually(waiting.exists)
    assert [agent.state for agent in team.agents()] == ["incomplete"]
    done = cli_process(repo, "team", "add", "ana", status=3)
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
@pytest.mark.slow
def test_half_an_agent_can_be_retired_and_hides_no_whole_one(team, repo, operation):
    sh(team.add("cora", "coordinator").worktree, "echo whole > mine")
    team.retire("cora", force=True)
    for boundary in range(2, 9):
        assert killed_at(repo, boundary, operation, "cora")
        with raises(3, "unfinished"):
            team.reset_lease("cora")
        team.retire("cora")
        assert_only(repo)
    assert (team.restore("cora").worktree / "mine").read_text() == "whole\n"


@pytest.mark.parametrize("operation", ["add", "restore", "refresh", "reset_lease"])
@pytest.mark.slow
def test_what_a_killed_write_left_is_swept_up(team, repo, operation):
    home = repo.with_name(f"{repo.name}-agents") / "cora"
    if operation != "add":
        team.add("cora", "coordinator")
    if operation == "restore":
        team.retire("cora")
    if operation == "refresh":
        (home / "AGENTS.md").unlink()
    assert killed_at(repo, 3 if operation == "refresh" else 7, operation, "cora")
    write(home, {".agenthome-tmp-1": "", ".claude/.agenthome-tmp-2": "half"})
    assert not killed_at(repo, 0, operation, "cora")
    assert list(home.rglob(".agenthome-tmp-*")) == []
    assert_only(repo, "cora")
