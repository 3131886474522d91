"""Retiring drops only what a tool can make again."""

import base64
import hashlib
import os
import sys
import time

import pytest
from helpers import cli, commit, configure, git, make_repo, run, said, sh, tree, write

from agenthome import Team
from agenthome.saving.caches import Caches
from agenthome.util import files

TAG = "Signature: 8a477f597d28d172789f06886806bc55\n"
PACKAGES = "lib/python{}.{}/site-packages".format(*sys.version_info)


def virtualenv(path):
    """A real one, with a package laid out as an installer leaves it."""
    run(".", sys.executable, "-m", "venv", "--without-pip", path)
    installed = {"dep/__init__.py": "x", "dep/core.py": "y", "../../../bin/dep": "z"}
    write(path / PACKAGES, installed | {"dep/__pycache__/core.pyc": "c"})
    rows = "".join(f"{name},sha256={checksum(text)},1\n" for name, text in installed.items())
    rows += "dep-1.dist-info/INSTALLER,,\ndep-1.dist-info/RECORD,,\n"
    write(path / PACKAGES / "dep-1.dist-info", {"INSTALLER": "pip", "RECORD": rows})


def checksum(text):
    return base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).decode().rstrip("=")


def write_later(root, name):
    write(root, {name: "a day of work"})
    os.utime(root / name, (time.time() + 60,) * 2)


def is_dropped(folder):
    return Caches(folder.parent).can_drop(folder.name, folder.lstat())


def round_trip(team):
    dropped = team.retire("ana", force=True).dropped
    team.restore("ana")
    return dropped


def test_an_untouched_virtualenv_is_dropped_whatever_its_name(team, ana):
    virtualenv(ana.worktree / "tool")
    virtualenv(ana.home / "scratch/env")
    assert round_trip(team) == ("worktree/tool", "scratch/env")


def test_work_in_a_virtualenv_is_saved(team, ana):
    venv = ana.worktree / ".venv"
    virtualenv(venv)
    write_later(venv, f"{PACKAGES}/dep/core.py")
    before = tree(venv)
    for _ in ("the first time", "and again"):
        assert round_trip(team) == ()
        assert tree(venv) == before


def rewrite(path):
    """A script that changes a file of one byte in place, and keeps its size and time."""
    return f"touch -r {path} ../was; printf Q > {path}; touch -r ../was {path}"


@pytest.mark.parametrize(
    "change",
    [
        rewrite("dep/core.py"),
        "printf Q > dep/core.py; touch dep-1.dist-info/RECORD",
        "rm dep/core.py",
        "rm -r dep",
        "rm -r dep-1.dist-info",
        "cp -p dep/core.py dep/mine.py",
        "echo > mine.py",
        "echo > ../../../notes.md",
        "echo > ../../../bin/run.sh",
        "echo 'export A=1' >> ../../../bin/activate",
        "echo 'prompt = a' >> ../../../pyvenv.cfg",
    ],
)
def test_a_change_to_a_virtualenv_is_seen_whatever_its_time(tmp_path, change):
    venv = tmp_path / ".venv"
    virtualenv(venv)
    files.next_tick(tmp_path)
    assert is_dropped(venv)
    sh(venv / PACKAGES, f"{change}; rm -f ../was")
    assert not is_dropped(venv)


@pytest.mark.parametrize("mine", [f".venv/{PACKAGES}/a.py", "node_modules/a/index.js"])
def test_packages_that_no_installer_accounts_for_are_saved(team, ana, mine):
    write(ana.worktree, {".venv/pyvenv.cfg": "", mine: "x"})
    round_trip(team)
    assert (ana.worktree / mine).read_text() == "x"


def test_work_in_a_tagged_folder_is_saved_without_the_rest(team, ana):
    cache = ana.worktree / "cache"
    write(cache, {"CACHEDIR.TAG": TAG, "debug/app": "x", "notes.md": "x"})
    for name in ("edited", "untouched"):
        virtualenv(cache / name)
        write(cache / name, {".tox-info.json": "{}", "dist/app-1.tar.gz": ""})
        write(cache / f"src/{name}", {"lib.rs": "x", ".cargo-ok": ""})
    files.next_tick(cache)
    write(cache, {f"edited/{PACKAGES}/dep/core.py": "mine", "src/edited/lib.rs": "mine"})
    before = tree(cache / "edited"), tree(cache / "src/edited")
    assert set(round_trip(team)) == {
        f"worktree/cache/{name}" for name in ("debug", "untouched", "src/untouched")
    }
    assert (tree(cache / "edited"), tree(cache / "src/edited")) == before
    assert (cache / "notes.md").exists() and (cache / "CACHEDIR.TAG").exists()


def test_an_edit_in_a_conda_environment_is_saved(team, ana):
    env = ana.worktree / ".pixi/envs/default"
    write(env, {"CACHEDIR.TAG": TAG, "conda-meta/history": "", f"{PACKAGES}/dep.py": "mine"})
    before = tree(env)
    assert round_trip(team) == () and tree(env) == before


@pytest.mark.parametrize(
    ("cache", "kind"),
    [
        ("node_modules/@scope", "clone"),
        ("target", "bare"),
        ("build", "clone"),
        (f".venv/{PACKAGES}", "bare"),
    ],
)
def test_a_repo_in_a_cache_is_saved(team, repo, cache, kind):
    configure(repo, 'disposable = ["build/"]')
    worktree = team.add("ana").worktree
    write(worktree, {"target/CACHEDIR.TAG": TAG, ".venv/pyvenv.cfg": "", f"{cache}/other/a": "x"})
    tip = commit(make_repo(worktree / cache / "lib"), {"README.md": "only here"})
    write(worktree / cache / "lib", {"untracked": "x"})
    if kind == "bare":
        sh(worktree / cache, "mv lib old; git clone -q --bare old lib; rm -rf old")
    assert (f"worktree/{cache}/other" in round_trip(team)) == (cache in ("target", "build"))
    assert git(worktree / cache / "lib", "show", f"{tip}:README.md") == "only here"
    assert kind == "bare" or (worktree / cache / "lib/untracked").exists()


def npm_install(worktree):
    packages = {"a/index.js": "", "a/node_modules/b/index.js": "", "a/package.json": ""}
    write(worktree / "node_modules", packages | {".package-lock.json": ""})
    files.next_tick(worktree)


@pytest.mark.parametrize(
    "change",
    [
        "echo patch > node_modules/a/index.js; echo {} > node_modules/.package-lock.json",
        "cp -p old/index.js node_modules/a/index.js",
        "rm node_modules/a/index.js",
        "mv old node_modules",
        "mv old node_modules/.mine",
    ],
)
def test_node_modules_is_saved_if_it_has_changed_since_the_install(tmp_path, change):
    write(tmp_path, {"old/index.js": "x"})
    npm_install(tmp_path)
    write_later(tmp_path, "node_modules/.cache/babel")
    assert is_dropped(tmp_path / "node_modules")
    sh(tmp_path, change)
    assert not is_dropped(tmp_path / "node_modules")


@pytest.mark.parametrize("replaced", [".pnpm-workspace-state-v1.json", ".modules.yaml"])
def test_an_edit_outlasts_a_pnpm_that_replaces_its_record(tmp_path, replaced):
    """pnpm 11 and 12 replace the first. pnpm 9 has only the second, and replaces that."""
    modules, edited = tmp_path / "node_modules", ".pnpm/a@1/node_modules/a/index.js"
    write(modules, {edited: "", ".modules.yaml": "", replaced: ""})
    files.next_tick(tmp_path)
    write(modules, {edited: "patch"})
    sh(modules, f"echo > .modules.yaml; echo > new; mv new {replaced}; touch {replaced}")
    assert not is_dropped(modules)


def test_a_folder_is_no_cache_for_its_name_alone(team, ana):
    write(ana.worktree, {"fixtures/node_modules/x/index.js": "by hand"})
    assert round_trip(team) == ()


def test_restore_puts_back_what_setup_overwrites(team, repo, ana, events):
    npm_install(ana.worktree)
    sh(ana.worktree / "node_modules", "echo patch > a/index.js; rm a/package.json")
    before = tree(ana.worktree / "node_modules/a")
    round_trip(team)
    assert said(events, "warning") == ""
    configure(repo, "hooks.setup = 'cd node_modules/a; echo | tee index.js package.json'")
    round_trip(team)
    assert "setup has overwritten worktree/node_modules/a" in said(events, "warning")
    assert tree(ana.worktree / "node_modules/a") == before


def test_restore_puts_nothing_back_through_a_link(team, repo, ana, events, tmp_path):
    npm_install(ana.worktree)
    write(ana.worktree, {"node_modules/a/index.js": "patch"})
    write(tmp_path, {"shared/b": "theirs"})
    configure(repo, f"hooks.setup = 'rm -r node_modules; ln -s {tmp_path}/shared node_modules'")
    round_trip(team)
    assert "worktree.tar" in said(events, "warning") and os.listdir(tmp_path / "shared") == ["b"]


@pytest.mark.parametrize("command", ["sync", "assign"])
def test_a_patch_outlasts_a_setup_that_runs_again(team, repo, events, command):
    install = "rm -rf node_modules; mkdir -p node_modules/a; cd node_modules; cp ../*.lock a/"
    commit(repo, {"x.lock": "1"})
    configure(repo, f"setup_inputs = ['*.lock']\nhooks.setup = '{install}; : > .package-lock.json'")
    ana = team.add("ana")

    def set_up_again(version):
        commit(ana.worktree, {"x.lock": version})
        team.sync("ana") if command == "sync" else (team.assign("ana", "x"), team.cancel("ana"))

    set_up_again("2")
    assert not list(ana.home.glob("scratch/before-*")) and said(events, "warning") == ""
    write(ana.worktree, {"node_modules/a/x.lock": "patch"})
    set_up_again("3")
    (aside,) = ana.home.glob("scratch/before-*")
    assert (aside / "node_modules/a/x.lock").read_text() == "patch"
    assert str(aside) in said(events, "warning")


@pytest.mark.parametrize("linked", ["scratch", "scratch/before-*/node_modules/a"])
def test_a_patch_is_not_copied_or_deleted_through_a_link(team, repo, events, tmp_path, linked):
    write(tmp_path, {"theirs/index.js": "new"})
    link = f"for f in ../{linked}; do rm -rf $f; ln -s {tmp_path}/theirs $f; done || true"
    install = f"mkdir -p node_modules/a; printf new > node_modules/a/index.js; {link}"
    configure(repo, f"setup_inputs = ['*.lock']\nhooks.setup = '{install}'")
    ana = team.add("ana")
    write(ana.worktree, {"node_modules/a/index.js": "patch"})
    commit(ana.worktree, {".gitignore": "node_modules"})
    commit(ana.worktree, {"x.lock": "1"})
    team.sync("ana")
    assert [path.read_text() for path in tmp_path.glob("theirs/*")] == ["new"]
    (copy,) = tmp_path.glob("**/before-setup-*/node_modules/a/index.js")
    assert copy.read_text() == "patch" and str(copy.parents[2]) in said(events, "warning")


def test_a_clone_made_in_a_cache_after_the_save_is_saved_too(repo, ana):
    npm_install(ana.worktree)

    def clone(event):
        if event.message == "remove the worktree":
            make_repo(ana.worktree / "node_modules/lib")

    assert round_trip(Team.open(repo, progress=clone)) == ()
    assert (ana.worktree / "node_modules/lib/README.md").exists()


def test_a_dry_run_lists_what_would_be_dropped(team, repo, ana):
    npm_install(ana.worktree)
    write(ana.home, {"scratch/c/CACHEDIR.TAG": TAG})
    shown = cli(repo, "team", "retire", "ana", "--dry-run").stdout
    assert "would drop worktree/node_modules" in shown and "would drop scratch/c" in shown
    assert team.retire("ana", dry_run=True).dropped == team.retire("ana").dropped
