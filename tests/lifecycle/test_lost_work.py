"""Nothing is overwritten, and no command leaves an agent or a checkout half-way."""

import os
import subprocess
import tarfile
from contextlib import contextmanager

import pytest
from helpers import (
    assert_only,
    cli,
    cli_as_user,
    commit,
    configure,
    git,
    lacking,
    meanwhile,
    process,
    raises,
    run,
    said,
    script,
    sh,
    snapshot,
    write,
)

from agenthome import Team

pytestmark = pytest.mark.git_facing

MISDIRECT = 'git config core.worktree "$PWD"; git config extensions.worktreeConfig true'
COMMANDS = {
    "add": lambda team: team.add("bob"),
    "spares": lambda team: team.fill_spares(3),
    "restore": lambda team: team.restore("old"),
    "reset": lambda team: team.reset_lease("ana"),
    "sync": lambda team: team.sync("ana"),
    "land": lambda team: team.land("ana"),
    "exec": lambda team: team.command("ana", ["true"]),
}


@pytest.mark.parametrize("command", COMMANDS)
def test_no_command_writes_where_git_means_another_folder(team, repo, ana, command):
    team.add("old")
    team.retire("old")
    team.fill_spares(1)
    commit(repo, {"README.md": "newer"})
    write(repo, {"README.md": "my edit"})
    sh(repo, MISDIRECT)
    with raises(3, "worktree_misdirected", "core.worktree"):
        COMMANDS[command](team)
    assert git(repo, "status", "--porcelain") == "M README.md"
    assert (repo / "README.md").read_text() == "my edit"
    assert "worktree_misdirected" in [problem.code for problem in team.doctor().problems]


def test_a_misdirected_agent_is_retired_with_its_own_files(team, repo, ana):
    write(ana.worktree, {"README.md": "ana's edit"})
    sh(repo, MISDIRECT)
    team.retire("ana", force=True)
    git(repo, "config", "--unset", "core.worktree")
    assert (team.restore("ana").worktree / "README.md").read_text() == "ana's edit"


@pytest.mark.parametrize("moment", ["status", "diff-index", "reset", "checkout-index"])
@pytest.mark.parametrize("path", ["new.py", "untracked.py", "src/app.py", "README.md"])
def test_a_file_written_during_a_reset_is_kept(team, ana, tmp_path, moment, path):
    commit(ana.worktree, {"src/app.py": "committed"})
    write(ana.worktree, {"untracked.py": "saved"})
    with meanwhile(tmp_path, moment, f"echo LATE > {ana.worktree / path}"):
        archive = team.reset_lease("ana").archive
    assert run(".", "grep", "-rla", "LATE", ana.home, archive).stdout
    assert git(ana.worktree, "rev-parse", "HEAD") == git(ana.worktree, "rev-parse", "main")


def test_a_commit_made_during_a_reset_is_kept(team, repo, ana, tmp_path):
    late = f"git -C {ana.worktree} commit --allow-empty -m late"
    with meanwhile(tmp_path, "--porcelain=v2", late):
        reset = team.reset_lease("ana")
    sh(repo, "git reflog expire --expire=now --all; git gc -q --prune=now")
    assert git(repo, "log", "-1", "--format=%s", reset.commit) == "late"


@pytest.mark.parametrize("kind", ["true", "git sparse-checkout set src"])
def test_a_quiet_reset_leaves_nothing_behind(team, repo, kind, events):
    sh(repo, kind)
    ana = team.add("ana")
    fresh = snapshot(ana)
    sh(ana.worktree, "git rm -qr src; echo x > src; git add --sparse src; git commit -qm file")
    write(ana.worktree, {"README.md": "edit", "a/b/c": "new"})
    team.reset_lease("ana")
    assert snapshot(ana) == fresh and said(events, "warning") == ""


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


def test_a_merge_that_a_killed_git_left_staged_is_finished(team, repo, ana):
    tip = commit(ana.worktree, {"new": "x", "README.md": "changed"})
    git(repo, "read-tree", "-m", "-u", "main", tip)
    assert team.land("ana").after == tip and git(repo, "status", "--porcelain") == ""


def test_a_squash_that_cannot_move_the_agents_branch_leaves_it_clean(team, repo, ana, events):
    commit(ana.worktree, {"new": "x"})
    commit(repo, {"other": "x"})
    with locked(repo, "ana"):
        team.land("ana", squash=True)
    assert "stays on the old commits" in said(events, "warning")
    assert git(ana.worktree, "status", "--porcelain") == ""


OBSTACLES = {
    "an unreadable folder": ("mkdir build; echo x > build/f; chmod 0 build", "cannot be read"),
    "an unreadable file": ("echo x > ../scratch/f; chmod 0 ../scratch/f", "cannot be read"),
    "a read-only home": ("chmod 555 ..", "not writable"),
    "a deep folder": (
        """mkdir build
        for _ in $(seq 25); do mkdir x; mv build x/$(printf %0200d 1); mv x build; done""",
        "too deeply",
    ),
}


@pytest.mark.parametrize("obstacle", OBSTACLES)
def test_what_would_stop_a_retire_is_refused_and_the_agent_stays_usable(team, repo, ana, obstacle):
    make, words = OBSTACLES[obstacle]
    sh(ana.worktree, make)
    for flag in ("--dry-run", "--force"):
        assert words in cli_as_user(repo, "team", "retire", "ana", flag, status=3).stderr
    assert_only(repo, "ana")
    assert team.gc(dry_run=True) == []
    sh(ana.home, "chmod -R u+rwx . ; rm -rf worktree/build")


def test_a_teardown_may_remove_what_cannot_be_saved(team, repo):
    configure(repo, "[hooks]\nteardown = 'test ! -e ../scratch/go || rmdir build'")
    sh(team.add("ana").worktree, "mkdir build; chmod 0 build")
    assert "teardown has run" in cli_as_user(repo, "team", "retire", "ana", status=3).stderr
    assert_only(repo, "ana")
    write(team.path("ana", home=True), {"scratch/go": ""})
    cli_as_user(repo, "team", "retire", "ana")
    assert_only(repo)


def test_a_disposable_folder_need_not_be_readable(team, repo):
    configure(repo, 'disposable = ["build/"]')
    sh(team.add("ana").worktree, "mkdir build; chmod 0 build")
    assert "worktree/build" in cli_as_user(repo, "team", "retire", "ana").stdout


@pytest.mark.parametrize("data_at", [(), (0,), (5_000_001, 20 << 30), ((64 << 30) - 4,)])
def test_a_sparse_file_stays_sparse(team, repo, ana, tmp_path, data_at):
    name = "build/" + "é" * 100
    write(ana.worktree, {name: ""})
    with (ana.worktree / name).open("wb") as file:
        file.truncate(64 << 30)
        for position in data_at:
            os.pwrite(file.fileno(), b"data", position)
    archive = team.retire("ana").archive / "worktree.tar"
    team.restore("ana")
    run(tmp_path, "tar", "-xf", archive)
    assert archive.stat().st_size < 1 << 20
    for copy in (ana.worktree / name, tmp_path / "worktree" / name):
        assert copy.stat().st_size == 64 << 30 and copy.stat().st_blocks < 2000
        with copy.open("rb") as file:
            assert all(os.pread(file.fileno(), 4, position) == b"data" for position in data_at)
    with tarfile.open(archive) as tar:
        assert f"worktree/{name}" in tar.getnames()


def test_an_included_sparse_file_stays_sparse(team, repo):
    sh(repo, "echo a.log > .worktreeinclude; echo data > a.log; truncate -s 1G a.log")
    copy = team.add("ana").worktree / "a.log"
    assert copy.stat().st_size == 1 << 30 and copy.stat().st_blocks < 2000


def test_trash_that_cannot_be_emptied_is_reported(team, repo, ana):
    if os.getuid():
        lacking("making another user's files needs root")
    sh(ana.worktree, "mkdir build; echo x > build/out; chown -R 65534 build")
    cli_as_user(repo, "team", "retire", "ana")
    assert ".git/agenthome/trash/" in cli_as_user(repo, "gc").stderr
    assert "the trash cannot be emptied" in cli_as_user(repo, "doctor").stdout
    assert cli(repo, "gc").stderr == "" and os.listdir(repo / ".git/agenthome/trash") == []


def test_gc_removes_the_logs_of_each_agent_that_had_a_name(team, repo):
    configure(repo, "[hooks]\nidentity_create = 'test $AGENTHOME_NAME != failed'")
    with raises(4, "hook_failed"):
        team.add("failed")
    for _ in range(2):
        team.add("ana")
        team.retire("ana")
    team.add("ana")
    team.gc()
    assert len(list(repo.glob(".git/agenthome/state/*"))) == 4
    assert [found.removed for found in team.gc(older_than=0)] == [True, True]
    assert len(list(repo.glob(".git/agenthome/state/*/logs/identity_create.log"))) == 1
    assert len(list(repo.glob(".git/agenthome/state/*"))) == 1
    assert git(repo, "for-each-ref", "refs/agenthome") == ""


def test_what_a_watcher_remakes_blocks_neither_retire_nor_restore(repo, ana):
    def watch(event):
        if event.message == "remove the home":
            write(ana.worktree, {".cache/log": "late"})

    team = Team.open(repo, progress=watch)
    team.retire("ana")
    assert not ana.home.exists()
    (ana.worktree / ".cache/deep").mkdir(parents=True)
    team.restore("ana")
    assert [path.read_text() for path in ana.home.glob("worktree-late-*/.cache/log")] == ["late"]
    assert_only(repo, "ana")
