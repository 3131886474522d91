"""A land or a sync that is blocked or killed leaves no checkout half-way."""

import os
import subprocess
import sys
from contextlib import contextmanager
from itertools import count

import pytest
from helpers import (
    assert_only,
    commit,
    configure,
    deliver,
    eventually,
    git,
    process,
    raises,
    said,
    script,
    signal,
    slow_filter,
    write,
)
from victim import killed_at

from agenthome.git import refs


@pytest.fixture(autouse=True)
def short_waits_for_refs(monkeypatch):
    for setting in refs.LOCK_TIMEOUTS:
        monkeypatch.setitem(refs.LOCK_TIMEOUTS, setting, "10")


@contextmanager
def locked(repo, branch):
    """A real git holds the ref's lock, as `git gc` does for a moment."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with process("git", "update-ref", "--stdin", cwd=repo, **pipes) as holder:
        tip = git(repo, "rev-parse", branch)
        holder.stdin.write(f"start\nverify refs/heads/{branch} {tip}\nprepare\n")
        holder.stdin.flush()
        assert [holder.stdout.readline() for _ in range(2)] == ["start: ok\n", "prepare: ok\n"]
        yield
        holder.stdin.write("abort\n")
        holder.stdin.flush()
        holder.stdout.readline()


@pytest.mark.parametrize("command", ["land", "sync"])
def test_a_locked_ref_leaves_the_checkout_as_it_was(team, repo, ana, command):
    source, target = (ana.worktree, repo) if command == "land" else (repo, ana.worktree)
    commit(source, {"new": "x", "README.md": "changed"})
    write(target, {"src/lib.py": "my edit"})
    with locked(repo, "main" if command == "land" else "ana"), raises(4, "git_failed"):
        getattr(team, command)("ana")
    assert git(target, "status", "--porcelain") == "M src/lib.py"
    assert getattr(team, command)("ana").paths == ("README.md", "new")


def test_a_hook_that_refuses_the_move_leaves_main_clean(team, repo, ana):
    commit(ana.worktree, {"new": "x"})
    script(repo / ".git/hooks/reference-transaction", "! grep -q refs/heads/main")
    with raises(4, "git_failed"):
        team.land("ana")
    assert git(repo, "status", "--porcelain") == ""


def test_a_squash_that_cannot_move_the_agents_branch_leaves_it_clean(team, repo, ana, events):
    commit(ana.worktree, {"new": "x"})
    commit(repo, {"other": "x"})
    with locked(repo, "ana"):
        team.land("ana", squash=True)
    assert "stays on the old commits" in said(events, "warning")
    assert git(ana.worktree, "status", "--porcelain") == ""


def test_a_merge_that_a_killed_git_left_staged_is_finished(team, repo, ana):
    tip = commit(ana.worktree, {"new": "x", "README.md": "changed"})
    git(repo, "read-tree", "-m", "-u", "main", tip)
    assert team.land("ana").after == tip and git(repo, "status", "--porcelain") == ""


@pytest.mark.slow
@pytest.mark.parametrize("flags", [(), ("squash",)], ids=["merge", "squash"])
def test_a_kill_at_each_step_leaves_main_whole(team, repo, ana, flags):
    configure(repo, "[hooks]\nsetup = 'true'\n[land]\ncheck = 'true'")
    for boundary in count(1):
        commit(ana.worktree, {"a": str(boundary), "b": str(boundary)})
        main = commit(repo, {"other": str(boundary)})
        killed = killed_at(repo, boundary, "land", "ana", *flags)
        assert git(repo, "status", "--porcelain") == ""
        assert git(repo, "rev-parse", "main") == main or (repo / "b").read_text() == str(boundary)
        team.land("ana", squash=bool(flags))
        assert (repo / "a").read_text() == str(boundary)
        assert_only(repo, "ana")
        if not killed:
            break
    assert boundary > 7


def test_a_kill_while_git_writes_mains_files(team, repo, ana, tmp_path):
    tip = commit(ana.worktree, {".gitattributes": "z filter=slow", "a": "x", "z": "x"})
    waiting, gate = slow_filter(repo, tmp_path)
    argv = (sys.executable, "-m", "agenthome", "land", "ana")
    with process(*argv, cwd=repo, start_new_session=True) as child:
        eventually(waiting.exists)
        os.killpg(child.pid, 9)
    gate.touch()
    assert team.land("ana").before == tip
    assert_only(repo, "ana")


def test_a_land_that_was_killed_once_main_had_moved_closes_each_task(team, repo, ana):
    deliver(team, "ana", {"one": "1"}, "One")
    team.verify("ana")
    team.assign("ana", "Two")
    write(ana.worktree, {"one": "1, amended"})
    git(ana.worktree, "commit", "--all", "--amend", "--no-edit")
    tip = commit(ana.worktree, {"two": "2"})
    signal(ana)
    team.verify("ana")
    git(repo, "merge", "--ff-only", tip)
    assert team.land("ana").paths == ()
    assert [task.state for task in team.tasks()] == ["landed", "landed"]
