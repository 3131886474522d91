"""What retiring makes of real installs. The packages come from npm's registry and from PyPI."""

import json
import os
import shlex

import pytest
from helpers import NPM_PROGRAMS, as_agent, commit, configure, need, said, sh, tree

from agenthome.saving import node_modules

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def programs(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))  # For root, yarn ignores HOME.
    monkeypatch.setenv("PATH", f"{NPM_PROGRAMS}{os.pathsep}{os.environ['PATH']}")


def dropped(team, name="ana"):
    return set(team.retire(name, force=True, dry_run=True).dropped)


def shout(path):
    """A script that changes a file in place, and keeps its size and time."""
    return f"cp -p {path} ../was; tr a-z A-Z < ../was > {path}; touch -r ../was {path}"


def manifest(**fields):
    return json.dumps({"name": "app", "version": "1.0.0", "private": True, **fields})


@pytest.mark.parametrize("manager", ["npm", "pnpm", "yarn"])
def test_node_modules_is_dropped_until_it_is_edited(team, repo, manager):
    need(manager)
    commit(repo, {"package.json": manifest(dependencies={"ms": "2.1.3", "semver": "7.7.2"})})
    ana, bob = team.add_many(["ana", "bob"])
    for agent in (ana, bob):  # With pnpm, bob's files are hard links to ana's.
        sh(agent.worktree, f"{manager} install")
    assert dropped(team) == {"worktree/node_modules"}
    sh(ana.worktree, f"{manager} add is-number@7.0.0; mkdir node_modules/.cache")
    assert dropped(team) == {"worktree/node_modules"}

    sh(bob.worktree, "rm -r node_modules/ms")
    assert dropped(team, "bob") == set()
    sh(ana.worktree, "mv node_modules/is-number/LICENSE ..")
    assert dropped(team) == set()
    sh(ana.worktree, "mv ../LICENSE node_modules/is-number/")
    assert dropped(team) == {"worktree/node_modules"}
    sh(ana.worktree, "echo > node_modules/is-number/mine.js")
    assert dropped(team) == set()
    sh(ana.worktree, "rm node_modules/is-number/mine.js")

    sh(ana.worktree, f"{shout('node_modules/ms/index.js')}; {manager} add isarray@2.0.5")
    before = tree(ana.worktree / "node_modules")
    assert "MODULE.EXPORTS" in (ana.worktree / "node_modules/ms/index.js").read_text()
    assert team.retire("ana", force=True).dropped == ()
    assert tree(team.restore("ana").worktree / "node_modules") == before


@pytest.mark.parametrize("manager", ["npm", "pnpm", "yarn"])
def test_a_workspace_member_has_its_own_node_modules(team, repo, manager):
    need(manager)
    commit(
        repo,
        {
            "package.json": manifest(workspaces=["lib"], dependencies={"ms": "2.1.3"}),
            "lib/package.json": manifest(name="lib", dependencies={"ms": "2.0.0"}),
            "pnpm-workspace.yaml": "packages: [lib]",
        },
    )
    ana = team.add("ana")
    sh(ana.worktree, f"{manager} install")
    assert dropped(team) == {"worktree/node_modules", "worktree/lib/node_modules"}
    sh(ana.worktree, f"echo patch > lib/node_modules/ms/index.js; {manager} install")
    team.retire("ana", force=True)
    team.restore("ana")
    assert [p for p in ana.worktree.glob("**/ms/index.js") if p.read_text() == "patch\n"]


def test_an_edit_is_found_after_the_installers_record_was_replaced(team, repo, monkeypatch):
    need("npm")
    monkeypatch.setattr(node_modules, "_FIRST_INSTALL_SECONDS", 0)  # Instead of waiting them out.
    commit(repo, {"package.json": manifest(dependencies={"ms": "2.1.3"})})
    worktree = team.add("ana").worktree
    sh(worktree, "npm install")
    assert dropped(team) == {"worktree/node_modules"}
    sh(worktree, "echo x >> node_modules/ms/index.js; rm node_modules/.package-lock.json; npm i")
    assert dropped(team) == set()


def test_a_patch_and_a_package_of_its_own_outlast_npm_ci(team, repo, events):
    need("npm")
    commit(repo, {"package.json": manifest(dependencies={"ms": "2.1.3"})})
    sh(repo, "npm install --package-lock-only; git add -A; git commit -qm Lock")
    configure(repo, "hooks.setup = 'npm ci'")
    modules = team.add("ana").worktree / "node_modules"
    sh(modules.parent, "npm install --no-save is-number@7.0.0")
    sh(modules, "echo patch | tee ms/index.js is-number/index.js; rm ms/readme.md")
    before = tree(modules / "ms"), tree(modules / "is-number")
    for _ in ("the first time", "and again"):
        team.retire("ana")
        team.restore("ana")
        assert (tree(modules / "ms"), tree(modules / "is-number")) == before
    assert "put back" in said(events, "warning")


PYPROJECT = """[project]
name = "app"
version = "1"
requires-python = ">=3.11"
dependencies = ["six==1.17.0"]
"""
PYTHON_INSTALLS = {
    "pip": "python3 -m venv .venv && .venv/bin/pip install -q six==1.17.0",
    "uv": "uv sync",
    "poetry": "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install",
}


@pytest.mark.parametrize("manager", PYTHON_INSTALLS)
def test_a_virtualenv_is_dropped_until_it_is_edited(team, repo, manager):
    need("python3" if manager == "pip" else manager)
    commit(repo, {"pyproject.toml": PYPROJECT, "app/__init__.py": ""})
    ana = team.add("ana")
    as_agent(team, "ana", f"{PYTHON_INSTALLS[manager]} && .venv/bin/python -c 'import six'")
    assert dropped(team) == {"worktree/.venv"}
    (six,) = ana.worktree.glob(".venv/lib/*/site-packages/six.py")
    assert six.stat().st_nlink == 1
    sh(ana.worktree, shout(shlex.quote(str(six))))
    edited = six.read_text()
    team.retire("ana", force=True)
    team.restore("ana")
    assert six.read_text() == edited
