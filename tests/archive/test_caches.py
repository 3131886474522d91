"""Retiring drops only what a tool can make again."""

import os
import sys
import time

import pytest
from helpers import cli, configure, git, make_repo, run, sh, write

from agenthome import Team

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
    round_trip(team)
    assert (venv / mine).read_text() == "a day of work"
    assert (venv / "pyvenv.cfg").exists() and not (venv / PACKAGES / "dep/__init__.py").exists()


@pytest.mark.parametrize("cache", ["node_modules/@scope", "target", "build", f".venv/{PACKAGES}"])
@pytest.mark.parametrize("kind", ["clone", "bare"])
def test_a_repo_in_a_cache_is_saved(team, repo, cache, kind):
    configure(repo, 'disposable = ["build/"]')
    worktree = team.add("ana").worktree
    write(worktree, {"target/CACHEDIR.TAG": TAG, ".venv/pyvenv.cfg": "", f"{cache}/other/a": "x"})
    tip = git(make_repo(worktree / cache / "lib"), "rev-parse", "HEAD")
    if kind == "bare":
        sh(worktree / cache, "mv lib old; git clone -q --bare old lib; rm -rf old")
    assert f"worktree/{cache}/other" in round_trip(team)
    assert git(worktree / cache / "lib", "show", f"{tip}:README.md") == "hello"


def test_a_dependency_patched_since_the_install_is_saved(team, ana):
    modules = ana.worktree / "node_modules"
    write(modules, {"a/index.js": "", "a/other.js": "", "b/index.js": "", ".package-lock.json": ""})
    write_later(modules, "a/index.js")
    write_later(modules, ".cache/babel")
    round_trip(team)
    assert [str(p.relative_to(modules)) for p in modules.rglob("*")] == ["a", "a/index.js"]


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
