"""Retiring drops only what a tool can make again."""

import os
import sys
import time

import pytest
from helpers import cli, commit, configure, git, make_repo, run, said, sh, tree, write

from agenthome import Team
from agenthome.util import files

TAG = "Signature: 8a477f597d28d172789f06886806bc55\n"
PACKAGES = "lib/python{}.{}/site-packages".format(*sys.version_info)


def virtualenv(path):
    """A real one, with a package laid out as an installer leaves it."""
    run(".", sys.executable, "-m", "venv", "--without-pip", path)
    installed = {"dep/__init__.py": "x", "dep/core.py": "y", "../../../bin/dep": "z"}
    write(path / PACKAGES, installed | {"dep/__pycache__/core.pyc": "c"})
    rows = [*installed, "dep-1.dist-info/RECORD"]
    write(path / PACKAGES, {rows[-1]: "".join(f"{name},,\n" for name in rows)})


def write_later(root, name):
    write(root, {name: "a day of work"})
    os.utime(root / name, (time.time() + 60,) * 2)


def round_trip(team):
    dropped = team.retire("ana", force=True).dropped
    team.restore("ana")
    return dropped


def test_an_untouched_virtualenv_is_dropped_whatever_its_name(team, ana):
    virtualenv(ana.worktree / "tool")
    virtualenv(ana.home / "scratch/env")
    assert round_trip(team) == ("worktree/tool", "scratch/env")


@pytest.mark.parametrize(
    "mine",
    ["notes.md", "bin/run.sh", "bin/activate", f"{PACKAGES}/mine.py", f"{PACKAGES}/dep/core.py"],
)
def test_work_in_a_virtualenv_is_saved(team, ana, mine):
    venv = ana.worktree / ".venv"
    virtualenv(venv)
    write_later(venv, mine)
    before = tree(venv)
    for _ in ("the first time", "and again"):
        assert round_trip(team) == ()
        assert tree(venv) == before


def test_a_virtualenv_with_nothing_installed_loses_only_its_packages(team, ana):
    write(ana.worktree / ".venv", {"pyvenv.cfg": "", "notes.md": "x", f"{PACKAGES}/a.py": "x"})
    assert round_trip(team) == ("worktree/.venv/lib",)
    assert sorted(tree(ana.worktree / ".venv")) == ["notes.md", "pyvenv.cfg"]


@pytest.mark.parametrize("cache", ["node_modules/@scope", "target", "build", f".venv/{PACKAGES}"])
@pytest.mark.parametrize("kind", ["clone", "bare"])
def test_a_repo_in_a_cache_is_saved(team, repo, cache, kind):
    configure(repo, 'disposable = ["build/"]')
    worktree = team.add("ana").worktree
    write(worktree, {"target/CACHEDIR.TAG": TAG, ".venv/pyvenv.cfg": "", f"{cache}/other/a": "x"})
    tip = commit(make_repo(worktree / cache / "lib"), {"README.md": "only here"})
    write(worktree / cache / "lib", {"untracked": "x"})
    if kind == "bare":
        sh(worktree / cache, "mv lib old; git clone -q --bare old lib; rm -rf old")
    assert f"worktree/{cache}/other" in round_trip(team)
    assert git(worktree / cache / "lib", "show", f"{tip}:README.md") == "only here"
    assert kind == "bare" or (worktree / cache / "lib/untracked").exists()


def npm_install(worktree):
    packages = {"a/index.js": "", "a/node_modules/b/index.js": "", "a/package.json": ""}
    write(worktree / "node_modules", packages | {".package-lock.json": ""})
    files.next_tick(worktree)


@pytest.mark.parametrize("change", ["echo patch > node_modules/a/index.js", "mv old node_modules"])
def test_node_modules_is_saved_if_it_has_changed_since_the_install(team, ana, change):
    write(ana.worktree, {"old/index.js": "x"})
    npm_install(ana.worktree)
    write_later(ana.worktree, "node_modules/.cache/babel")
    assert team.retire("ana", force=True, dry_run=True).dropped == ("worktree/node_modules",)
    sh(ana.worktree, change)
    before = tree(ana.worktree)
    assert round_trip(team) == () and tree(ana.worktree) == before


def test_a_folder_is_no_cache_for_its_name_alone(team, ana):
    write(ana.worktree, {"fixtures/node_modules/x/index.js": "by hand"})
    assert round_trip(team) == ()


def test_restore_says_when_setup_overwrites_a_patch(team, repo, ana, events):
    npm_install(ana.worktree)
    write(ana.worktree, {"node_modules/a/index.js": "patch"})
    round_trip(team)
    assert said(events, "warning") == ""
    configure(repo, "[hooks]\nsetup = 'echo > node_modules/a/index.js'")
    round_trip(team)
    assert "setup has overwritten worktree/node_modules/a/index.js" in said(events, "warning")


def test_a_clone_made_in_a_cache_after_the_save_is_saved_too(repo, ana):
    write(ana.worktree, {"node_modules/a/index.js": "x"})

    def clone(event):
        if event.message == "remove the worktree":
            make_repo(ana.worktree / "node_modules/lib")

    assert round_trip(Team.open(repo, progress=clone)) == ("worktree/node_modules/a",)
    assert (ana.worktree / "node_modules/lib/README.md").exists()


def test_a_dry_run_lists_what_would_be_dropped(team, repo, ana):
    write(ana.home, {"worktree/node_modules/a/index.js": "x", "scratch/c/CACHEDIR.TAG": TAG})
    shown = cli(repo, "team", "retire", "ana", "--dry-run").stdout
    assert "would drop worktree/node_modules" in shown and "would drop scratch/c" in shown
    assert team.retire("ana", dry_run=True).dropped == team.retire("ana").dropped
